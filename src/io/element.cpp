#include "io/element.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstring>

namespace gridgemm::detail::io {
namespace {

hid_t native_real(Type type) { return is_double(type) ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT; }
H5T_class_t class_of(hid_t type) { return check(H5Tget_class(type), "H5Tget_class"); }
Id copy_of(hid_t type) { return own(H5Tcopy(type), "H5Tcopy"); }
bool equal(hid_t a, hid_t b) { return check(H5Tequal(a, b), "H5Tequal") > 0; }

Index bytes_of(hid_t type) {
  const std::size_t bytes = H5Tget_size(type);
  if (bytes == 0) throw failure("H5Tget_size failed: {}", last_cause());
  return narrow<Index>(bytes);
}

/// The members' names in lower case, joined with commas.
std::string member_names(hid_t type) {
  std::string names;
  const unsigned count = check(H5Tget_nmembers(type), "H5Tget_nmembers");
  for (unsigned i = 0; i < count; ++i) {
    const Handle<char*> name(H5Tget_member_name(type, i), [](char* used) { H5free_memory(used); });
    if (name.get() == nullptr) throw failure("H5Tget_member_name failed: {}", last_cause());
    names += (i == 0 ? "" : ", ") + std::string(name.get());
  }
  std::ranges::transform(names, names.begin(),
                         [](unsigned char letter) { return char(std::tolower(letter)); });
  return names;
}

Id complex_part(hid_t compound) {
  const std::string names = member_names(compound);
  if (names != "r, i" && names != "real, imag") {
    throw bad_input("holds records of {{{}}}; a complex number is {{r, i}} or {{real, imag}}", names);
  }
  const Id real = own(H5Tget_member_type(compound, 0), "H5Tget_member_type");
  const Id imaginary = own(H5Tget_member_type(compound, 1), "H5Tget_member_type");
  const Index bytes = bytes_of(real.get());
  if (class_of(real.get()) != H5T_FLOAT || !equal(real.get(), imaginary.get()) ||
      bytes_of(compound) != 2 * bytes || Index(H5Tget_member_offset(compound, 1)) != bytes) {
    throw bad_input("holds records of {{{}}} that are not two adjacent floats of one type", names);
  }
  return copy_of(real.get());
}

Id number_in(hid_t type) {
  switch (class_of(type)) {
    case H5T_INTEGER:
    case H5T_FLOAT:
      return copy_of(type);
    case H5T_COMPOUND:
      return complex_part(type);
    case H5T_ENUM:
      if (member_names(type) != "false, true") throw bad_input("holds an enumeration, not numbers");
      return own(H5Tget_super(type), "H5Tget_super");
    case H5T_STRING:
      throw bad_input("holds text, not numbers");
    case H5T_REFERENCE:
      throw bad_input("holds references to other objects, not numbers");
    default:
      throw bad_input("its elements are not integers, floats or complex numbers");
  }
}

/// HDF5 would turn what is too large into infinity, which the check would then take for part of the input.
void narrow_to_float(std::byte* values, Index count) {
  for (Index i = 0; i < count; ++i) {
    double wide = 0;
    std::memcpy(&wide, values + i * sizeof wide, sizeof wide);
    const auto value = float(wide);
    if (std::isinf(value) && !std::isinf(wide))
      throw bad_input("holds {}, which is too large for single precision (--type)", wide);
    std::memcpy(values + i * sizeof value, &value, sizeof value);
  }
}

/// Gives each real a zero imaginary part, from the last so that none is overwritten unread.
template <class Real>
void spread_to_complex(std::byte* values, Index count) {
  for (Index i = count - 1; i >= 0; --i) {
    std::array<Real, 2> pair{};
    std::memcpy(pair.data(), values + i * sizeof(Real), sizeof(Real));
    std::memcpy(values + i * sizeof pair, pair.data(), sizeof pair);
  }
}

}  // namespace

Element inspect_element(hid_t dataset, bool /*may_narrow*/) {
  for (const char* packing : {"scale_factor", "add_offset", "_Unsigned"}) {
    if (check(H5Aexists(dataset, packing), "H5Aexists") > 0) {
      throw bad_input("holds packed netCDF values (it has the attribute {}); save them unpacked", packing);
    }
  }
  Id stored = copy_of(own(H5Dget_type(dataset), "H5Dget_type").get());
  Id number = number_in(stored.get());
  const bool integer = class_of(number.get()) == H5T_INTEGER;
  const Index number_bytes = bytes_of(number.get());
  if (number_bytes > 8) {
    throw bad_input("holds {}-bit {}; save it in 64 bits or fewer", 8 * number_bytes,
                    integer ? "integers" : "floats");
  }
  const Index bytes = bytes_of(stored.get());
  const Type natural = make_type(bytes > number_bytes, integer || number_bytes > 4);
  return {std::move(stored),
          std::move(number),
          bytes,
          natural,
          integer,
          fmt::format("{}{}",
                      integer               ? "i"
                      : is_complex(natural) ? "c"
                                            : "f",
                      8 * bytes)};
}

void convert(const Element& from, Type to, std::byte* values, Index count) {
  if (count == 0) return;
  const Index numbers = is_complex(from.natural) ? 2 * count : count;
  const bool narrows = !is_double(to) && bytes_of(from.number.get()) == 8;
  const hid_t native = narrows ? H5T_NATIVE_DOUBLE : native_real(to);
  if (!equal(from.number.get(), native)) {
    check(H5Tconvert(from.number.get(), native, numbers, values, nullptr, H5P_DEFAULT), "H5Tconvert");
  }
  if (narrows) narrow_to_float(values, numbers);
  if (is_complex(to) && !is_complex(from.natural)) {
    (is_double(to) ? spread_to_complex<double> : spread_to_complex<float>)(values, count);
  }
}

Id stored_type(Type type) {
  if (!is_complex(type)) return copy_of(native_real(type));
  Id pair = own(H5Tcreate(H5T_COMPOUND, size_of(type)), "H5Tcreate");
  check(H5Tinsert(pair.get(), "r", 0, native_real(type)), "H5Tinsert");
  check(H5Tinsert(pair.get(), "i", size_of(type) / 2, native_real(type)), "H5Tinsert");
  return pair;
}

}  // namespace gridgemm::detail::io
