#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "io/dataset/number.hpp"

namespace gridgemm::detail::io {

/// What the attributes of netCDF and of R say that the stored numbers mean.
struct Packing {
  /// Also makes `number` unsigned if they say so. Bad input if they are malformed or ambiguous.
  static Packing of(hid_t dataset, Number& number);

  /// Bad input if the dataset has any of netCDF's. `elements` says what it holds.
  static void expect_none(hid_t dataset, const char* elements);

  /// Whether unpack() would leave every value as it is.
  [[nodiscard]] bool is_plain() const;

  /// Missing values become NaN, and the others are scaled.
  template <class Wide>
  void unpack(std::span<Wide> values) const;

  struct Scaling {
    double factor = 1;
    double offset = 0;
    bool single = false;  ///< the arithmetic, and so the values, are single precision
    bool operator==(const Scaling&) const = default;
  };

  std::optional<Scaling> scaling;
  std::vector<long double> missing;  ///< like the bounds, these are stored numbers, not scaled ones
  long double least = -std::numeric_limits<long double>::infinity();
  long double most = std::numeric_limits<long double>::infinity();

  bool operator==(const Packing&) const = default;
};

/// Whether the writer chose a value for what is not written. The default of netCDF is not a choice.
bool has_chosen_fill(hid_t dataset);

}  // namespace gridgemm::detail::io
