#include "io/dataset/element.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <set>

#include "io/formats/marks.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

/// Two of the widest numbers, and as much padding. Every staging buffer has room for one such element.
constexpr Index most_element_bytes = 64;

hid_t native_real(Type type) { return is_double(type) ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT; }
H5T_class_t class_of(hid_t type) { return check(H5Tget_class(type)); }
Id copy_of(hid_t type) { return own(H5Tcopy(type)); }

std::vector<std::string> member_names(hid_t type) {
  std::vector<std::string> names;
  const unsigned count = check(H5Tget_nmembers(type));
  for (unsigned i = 0; i < count; ++i) {
    const Handle<char*> name(H5Tget_member_name(type, i), [](char* used) { H5free_memory(used); });
    if (name.get() == nullptr) throw_last_error();
    names.emplace_back(name.get());
  }
  return names;
}

/// The number of the member that has one of these names, as in "re", "Re " or "RE_part"; or else -1.
int find_member(const std::vector<std::string>& names, const std::set<std::string>& wanted) {
  const auto found = std::ranges::find_if(names, [&](const std::string& typed) {
    std::string name = lower_case(typed);
    std::erase_if(name, [](char letter) { return letter == ' ' || letter == '_'; });
    return wanted.contains(name.ends_with("part") ? name.substr(0, name.size() - 4) : name);
  });
  return found == names.end() ? -1 : int(found - names.begin());
}

void inspect_complex(hid_t compound, Element& element) {
  const auto names = member_names(compound);
  const auto refusal = [&](const char* cause) {
    return bad_input("holds records of {{{:.200}}}{}", fmt::format("{}", fmt::join(names, ", ")), cause);
  };
  const int real = find_member(names, {"r", "re", "real"});
  const int imaginary = find_member(names, {"i", "im", "imag", "imaginary"});
  if (names.size() != 2 || real < 0 || imaginary < 0)
    throw refusal(
        "; save a complex number as {r, i}, {re, im} or {real, imag}, and any other field on its own");
  const Id part = own(H5Tget_member_type(compound, real));
  const Id other = own(H5Tget_member_type(compound, imaginary));
  if ((class_of(part.get()) != H5T_FLOAT && class_of(part.get()) != H5T_INTEGER) ||
      check(H5Tequal(part.get(), other.get())) == 0) {
    throw refusal(" that are not two numbers of one type; save both as floats");
  }
  element.number = Number::of(part.get());
  element.parts = {Index(H5Tget_member_offset(compound, real)),
                   Index(H5Tget_member_offset(compound, imaginary))};
  if (element.bytes > most_element_bytes ||
      std::ranges::max(element.parts) + element.number.bytes > element.bytes)
    throw refusal(" with unusual padding; save them without it");
}

/// h5py's booleans are an enumeration. So are those of R's hdf5r, with NA as a third member.
void inspect_boolean(hid_t enumeration, Element& element) {
  const auto names = member_names(enumeration);
  const Number number = Number::of(own(H5Tget_super(enumeration)).get());
  const auto value_of = [&](const char* name) {
    const int member = find_member(names, {name});
    std::vector<std::byte> stored(std::max<std::size_t>(H5Tget_size(enumeration), number.bytes));
    long double value = -1;
    if (member >= 0 && H5Tget_member_value(enumeration, member, stored.data()) >= 0)
      number.decode(stored.data(), 0, std::span<long double>(&value, 1));
    return value;
  };
  if (find_member(names, {"na"}) >= 0) element.packing.missing = {value_of("na")};
  if (names.size() != 2 + element.packing.missing.size() || value_of("false") != 0 || value_of("true") != 1)
    throw bad_input("holds an enumeration, not numbers; save its codes as integers");
  element.number = number;
  element.boolean = true;
}

void inspect_numbers(hid_t dataset, Element& element) {
  const hid_t type = element.stored.get();
  switch (class_of(type)) {
    case H5T_INTEGER:
    case H5T_FLOAT:
      element.number = Number::of(type);
      return;
    case H5T_COMPOUND:
      return inspect_complex(type, element);
#if H5_VERSION_GE(2, 0, 0)
    case H5T_COMPLEX:
      element.number = Number::of(own(H5Tget_super(type)).get());
      element.parts = {0, element.number.bytes};
      return;
#endif
    case H5T_ENUM:
      return inspect_boolean(type, element);
    case H5T_OPAQUE:  // as h5py stores a NumPy type that it does not know. Keras adds the name.
      if (element.bytes != 2 || text_mark(dataset, "dtype") != "bfloat16") {
        throw bad_input("holds opaque values of {} bytes, not numbers; {}", element.bytes,
                        element.bytes == 2 ? "if they are bfloat16, set its attrs['dtype'] = 'bfloat16'"
                                           : "save them as floats or integers");
      }
      element.number = Number::bfloat16();
      return;
    case H5T_BITFIELD:
      if (element.bytes != 1) throw bad_input("holds sets of bits, not numbers; save them as integers");
      element.number = Number::of(type);
      element.boolean = true;
      return;
    case H5T_STRING:
      throw bad_input("holds text, not numbers");
    case H5T_REFERENCE:
      throw bad_input("holds references to other objects, not numbers");
    case H5T_ARRAY:
    case H5T_VLEN:
      throw bad_input("each of its elements is an array; save it as one plain array of numbers");
    default:
      throw bad_input("its elements are not integers, floats or complex numbers");
  }
}

std::string name_of(const Element& element) {
  if (element.boolean) return "bool";
  std::string part = element.number.name();
  if (element.parts.size() == 1) return part;
  return part.starts_with('f') ? fmt::format("c{}", 2 * element.number.bits()) : "c" + part;
}

/// Names it, and settles what it is read as by default.
void choose_type(Element& element) {
  element.name = name_of(element);
  const bool complex = element.parts.size() == 2;
  const Number& number = element.number;
  if (!number.integer() && !Number::ieee(true).holds(number) && !element.may_narrow) {
    throw bad_input("holds {}, which double precision would round; give --type {} to allow that",
                    element.name, complex ? "c128" : "f64");
  }
  const auto& scaling = element.packing.scaling;
  const bool single = scaling ? scaling->single : !number.integer() && Number::ieee(false).holds(number);
  element.natural = make_type(complex, !single);
  element.integral = number.integer() && !scaling;
}

/// Bad input unless each of these may be delivered as a `Real`.
template <class Real, class Wide>
void validate(const Element& from, std::span<const Wide> values) {
  constexpr bool wide = sizeof(Real) == 8;
  const char* const precision = wide ? "double" : "single";
  if (from.boolean) {
    for (const Wide value : values) {
      if (value != 0 && value != 1 && !std::isnan(value))
        throw bad_input("holds {} as a boolean; save it as integers", value);
    }
  }
  if (!from.packing.scaling && Number::ieee(wide).holds(from.number)) return;
  const bool exact = from.integral && !from.may_narrow;
  for (const Wide value : values) {
    const auto rounded = Real(value);
    // The check would take an infinity for part of the input.
    if (std::isinf(rounded) && !std::isinf(value)) {
      throw bad_input("holds {}, which is too large for {} precision; {}", value, precision,
                      with_option_names(wide ? "scale it down" : "use --type f64 or c128"));
    }
    if (exact && rounded != value && !std::isnan(value)) {
      throw bad_input("holds the integer {:.20g}, which {} precision cannot hold exactly; give --type to {}",
                      value, precision, wide ? "round it" : "round it or to compute in double precision");
    }
  }
}

/// Converts a block at a time, in the direction that overwrites no block before it is read.
template <class Wide, class Real>
void convert_through(const Element& from, Index parts, std::byte* values, Index count) {
  constexpr Index block = 512;
  std::array<Wide, block> decoded{};
  std::array<Real, 2 * block> converted{};  // where real data leaves the imaginary parts zero
  const Index bytes = parts * Index{sizeof(Real)};
  const Index blocks = ceil_div(count, block);
  const bool packed = !from.packing.is_plain();
  for (Index done = 0; done < blocks; ++done) {
    const Index start = block * (bytes > from.bytes ? blocks - 1 - done : done);
    const std::span<Wide> some(decoded.data(), std::min(block, count - start));
    for (Index part = 0; part < std::ssize(from.parts); ++part) {
      from.number.decode(values + start * from.bytes + from.parts[part], from.bytes, some);
      if (packed) from.packing.unpack(some);
      if (from.as_mask)
        std::ranges::replace_if(
            some, [](Wide value) { return std::abs(value) > 0; }, 1);
      validate<Real, Wide>(from, some);
      for (Index i = 0; i < std::ssize(some); ++i) converted[i * parts + part] = Real(some[i]);
    }
    std::memcpy(values + start * bytes, converted.data(), some.size() * bytes);
  }
}

template <class Wide>
void convert_through(const Element& from, Type to, std::byte* values, Index count) {
  const Index parts = is_complex(to) ? 2 : 1;
  is_double(to) ? convert_through<Wide, double>(from, parts, values, count)
                : convert_through<Wide, float>(from, parts, values, count);
}

}  // namespace

Element inspect_element(hid_t dataset, bool may_narrow, bool complex_axis) {
  Element element{.stored = copy_of(type_of(dataset).get()), .may_narrow = may_narrow};
  element.bytes = narrow<Index>(H5Tget_size(element.stored.get()));
  inspect_numbers(dataset, element);
  if (element.parts.back() + element.number.bytes > element.bytes)
    throw bad_input("its element type is damaged");
  if (complex_axis) {
    element.parts = {0, element.bytes};
    element.bytes *= 2;
  }
  const bool complex = element.parts.size() == 2;
  if (complex || element.boolean) {
    Packing::expect_none(dataset, complex ? "complex numbers" : "booleans");
  } else {
    element.packing = Packing::of(dataset, element.number);
  }
  choose_type(element);
  return element;
}

Element plain_element(const Number& number, bool complex, bool boolean, bool may_narrow) {
  Element element{.bytes = number.bytes, .number = number, .boolean = boolean, .may_narrow = may_narrow};
  if (complex) element.parts.push_back(std::exchange(element.bytes, 2 * element.bytes));
  choose_type(element);
  return element;
}

void convert(const Element& from, Type to, std::byte* values, Index count) {
  if (from.number == Number::ieee(is_double(to)) && from.bytes == size_of(to) && from.parts[0] == 0 &&
      from.packing.is_plain() && !from.as_mask) {
    return;
  }
  Number::ieee(true).holds(from.number) ? convert_through<double>(from, to, values, count)
                                        : convert_through<long double>(from, to, values, count);
}

Id stored_type(Type type, bool matlab) {
  if (!is_complex(type)) return copy_of(native_real(type));
  Id pair = own(H5Tcreate(H5T_COMPOUND, size_of(type)));
  check(H5Tinsert(pair.get(), matlab ? "real" : "r", 0, native_real(type)));
  check(H5Tinsert(pair.get(), matlab ? "imag" : "i", size_of(type) / 2, native_real(type)));
  return pair;
}

}  // namespace gridgemm::detail::io
