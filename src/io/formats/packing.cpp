#include "io/formats/packing.hpp"

#include <algorithm>
#include <cmath>

#include "io/formats/marks.hpp"
#include "io/naming.hpp"

// netCDF's rules are those of the netCDF4 package for Python. Where it would warn and go on, we refuse.

namespace gridgemm::detail::io {
namespace {

struct Numbers {
  Number type;
  std::vector<long double> values;
};

/// An attribute's values; none if it is absent. It must have `count`, unless that is 0.
Numbers numbers_in(hid_t dataset, const char* key, Index count) {
  if (!has_mark(dataset, key)) return {};
  const Id attribute = open_attribute(dataset, key);
  const Id type = own(H5Aget_type(attribute.get()));
  const H5T_class_t kind = H5Tget_class(type.get());
  const Index found = H5Sget_simple_extent_npoints(own(H5Aget_space(attribute.get())).get());
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || found < 1 || found > 1024 ||
      (count > 0 && found != count)) {
    throw bad_input("its netCDF attribute {} is not {}; correct or remove it", key,
                    count == 2 ? "two numbers" : "a number");
  }
  Numbers numbers{Number::of(type.get()), std::vector<long double>(found)};
  std::vector<std::byte> stored(found * numbers.type.bytes);
  check(H5Aread(attribute.get(), type.get(), stored.data()));
  numbers.type.decode(stored.data(), numbers.type.bytes, std::span(numbers.values));
  return numbers;
}

/// The nearest of a float's values, as writers often give a double's.
long double rounded_to(const Number& number, long double value) {
  if (number.integer() || !std::isfinite(value) || value == 0) return value;
  const int shift = number.digits() - 1 - std::ilogb(value);
  return std::ldexp(std::nearbyint(std::ldexp(value, shift)), -shift);
}

/// What netCDF leaves where nothing was written, unless it is told otherwise.
long double default_fill(const Number& number) {
  if (!number.integer()) return 0x1.ep122L;
  const long double step = number.bits() == 64 ? 2 : 1;
  return number.is_signed ? step - std::ldexp(1.0L, number.bits() - 1)
                          : std::ldexp(1.0L, number.bits()) - step;
}

bool has_fill_value(hid_t creation) {
  H5D_fill_value_t state{};
  check(H5Pfill_value_defined(creation, &state));
  return state == H5D_FILL_VALUE_USER_DEFINED;
}

bool is_netcdf(hid_t dataset) {
  if (has_mark(dataset, "_Netcdf4Dimid") || has_mark(dataset, "_Netcdf4Coordinates")) return true;
  if (!has_mark(dataset, "DIMENSION_LIST")) return false;
  if (check(H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT)) > 0) return true;
  // Older files have no marker, and h5py too can give a dataset dimensions. Their fill value tells.
  const Id type = type_of(dataset);
  const Id creation = creation_of(dataset);
  const H5T_class_t kind = H5Tget_class(type.get());
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || !has_fill_value(creation.get())) return false;
  long double fill = 0;
  check(H5Pget_fill_value(creation.get(), H5T_NATIVE_LDOUBLE, &fill));
  return fill == default_fill(Number::of(type.get()));
}

bool has_default_fill(hid_t dataset) { return !has_mark(dataset, "_FillValue") && is_netcdf(dataset); }

/// Whether signed integers stand for unsigned ones.
bool means_unsigned(hid_t dataset, const Number& number) {
  if (!number.integer() || !has_mark(dataset, "_Unsigned")) return false;
  const std::string text = lower_case(text_mark(dataset, "_Unsigned"));
  if (text != "true" && (text != "false" || !number.is_signed)) {
    throw bad_input("holds {}, and its netCDF attribute _Unsigned is '{:.20}'; correct or remove it",
                    number.name(), text);
  }
  return text == "true" && number.is_signed;
}

/// Whether the least value of the type is R's NA. It is for R's own integers, of 32 and 64 bits, and for
/// logical values, which rhdf5 narrows to a byte.
bool has_r_na(hid_t dataset, const Number& number) {
  if (!number.integer() || !number.is_signed || !has_rhdf5_mark(dataset)) return false;
  return number.bits() == 32 || number.bits() == 64 || text_mark(dataset, "storage.mode") == "logical";
}

std::optional<Packing::Scaling> scaling_of(hid_t dataset, const Number& number) {
  const Number single = Number::ieee(false);
  Packing::Scaling scaling{.single = single.holds(number)};
  bool found = false;
  for (const auto& [key, value] :
       {std::pair{"scale_factor", &scaling.factor}, {"add_offset", &scaling.offset}}) {
    const Numbers given = numbers_in(dataset, key, 1);
    if (given.values.empty()) continue;
    found = true;
    *value = double(given.values[0]);
    if (!std::isfinite(*value)) throw bad_input("its netCDF attribute {} is {}; correct it", key, *value);
    scaling.single = scaling.single && !given.type.integer() && single.holds(given.type);
  }
  return found ? std::optional(scaling) : std::nullopt;
}

template <class Real, class Wide>
void scale(std::span<Wide> values, Real factor, Real offset) {
  for (Wide& value : values) {
    const Real unpacked = Real(value) * factor + offset;
    if (std::isinf(unpacked) && !std::isinf(value))
      throw bad_input("holds {}, which its scale_factor and add_offset make infinite; correct them", value);
    value = unpacked;
  }
}

}  // namespace

Packing Packing::of(hid_t dataset, Number& number) {
  const bool reinterpreted = means_unsigned(dataset, number);
  if (reinterpreted) number.is_signed = false;
  Packing packing{scaling_of(dataset, number)};

  const auto stored_values = [&](const char* key, Index count, bool bounds) {
    auto [type, values] = numbers_in(dataset, key, count);
    if (bounds && !type.integer() && number.integer() && packing.scaling &&
        (packing.scaling->factor != 1 || packing.scaling->offset != 0)) {
      throw bad_input(
          "its netCDF attribute {} may bound the packed or the unpacked values; store it as {}, "
          "or remove it",
          key, number.name());
    }
    for (long double& value : values) {
      if (reinterpreted && value < 0 && value >= -std::ldexp(1.0L, number.bits() - 1))
        value += std::ldexp(1.0L, number.bits());
      value = rounded_to(number, value);
    }
    std::erase_if(values, [&](long double value) { return !bounds && std::isnan(value); });
    return values;
  };
  packing.missing = stored_values("missing_value", 0, false);
  for (const long double fill : stored_values("_FillValue", 1, false)) packing.missing.push_back(fill);
  // Bytes have no value to spare, and the default of a signed type is in the middle of the unsigned one.
  if (number.bytes > 1 && !reinterpreted && has_default_fill(dataset))
    packing.missing.push_back(default_fill(number));
  if (has_r_na(dataset, number)) packing.missing.push_back(-std::ldexp(1.0L, number.bits() - 1));

  if (const auto range = stored_values("valid_range", 2, true); !range.empty()) {
    packing.least = range[0];
    packing.most = range[1];
  } else {
    for (const long double bound : stored_values("valid_min", 1, true)) packing.least = bound;
    for (const long double bound : stored_values("valid_max", 1, true)) packing.most = bound;
  }
  if (packing.least > packing.most) {
    throw bad_input("its netCDF attributes make the valid range {} to {}, which is empty; correct them",
                    packing.least, packing.most);
  }
  return packing;
}

void Packing::expect_none(hid_t dataset, const char* elements) {
  for (const char* key : {"scale_factor", "add_offset", "_FillValue", "missing_value", "valid_range",
                          "valid_min", "valid_max"}) {
    if (has_mark(dataset, key)) {
      throw bad_input(
          "has the netCDF attribute {}, which is not applied to {}; save them unpacked, without it", key,
          elements);
    }
  }
}

bool Packing::is_plain() const { return *this == Packing{}; }

template <class Wide>
void Packing::unpack(std::span<Wide> values) const {
  constexpr Wide nan = std::numeric_limits<Wide>::quiet_NaN();
  for (const long double marker : missing) std::ranges::replace(values, Wide(marker), nan);
  const auto invalid = [low = Wide(least), high = Wide(most)](Wide value) {
    return value < low || value > high;
  };
  std::ranges::replace_if(values, invalid, nan);
  if (!scaling) return;
  if (scaling->single) {
    scale(values, float(scaling->factor), float(scaling->offset));
  } else {
    scale(values, scaling->factor, scaling->offset);
  }
}

template void Packing::unpack(std::span<double>) const;
template void Packing::unpack(std::span<long double>) const;

bool has_chosen_fill(hid_t dataset) {
  const Id creation = creation_of(dataset);
  H5D_fill_time_t when{};
  check(H5Pget_fill_time(creation.get(), &when));
  // With "never", HDF5 leaves in the reader's buffer whatever was there.
  return when != H5D_FILL_TIME_NEVER && has_fill_value(creation.get()) && !has_default_fill(dataset);
}

}  // namespace gridgemm::detail::io
