#pragma once

#include <cstddef>
#include <vector>

#include "core/type.hpp"
#include "io/formats/packing.hpp"

namespace gridgemm::detail::io {

/// A dataset's element: one number, or a real and an imaginary part.
struct Element {
  Id stored;  ///< the dataset's type. Transfers use this type, since any conversion stops collective I/O.
  Index bytes = 0;
  Type natural = Type::f64;  ///< what it is read as by default
  bool integral = false;
  std::string name;  ///< such as "i32"

  Number number;
  std::vector<Index> parts{0};  ///< where the real part starts, and any imaginary one
  bool boolean = false;
  Packing packing;
  bool may_narrow = false;
  bool as_mask = false;  ///< any value but zero and NaN is read as 1
};

/// Bad input says why the dataset's elements are not numbers that we read. With a `complex_axis`, an element
/// is two of the dataset's.
Element inspect_element(hid_t dataset, bool may_narrow, bool complex_axis = false);

/// An element that no attribute qualifies: one `number`, or two if it is `complex`. It has no HDF5 type.
Element plain_element(const Number& number, bool complex, bool boolean, bool may_narrow);

/// Converts `count` stored elements in place. `values` has room for them in the larger of the two types.
/// Bad input names a value that would become infinite, or an integer that may not be rounded.
void convert(const Element& from, Type to, std::byte* values, Index count);

/// How we store `type`: in this machine's byte order, and complex as h5py's compound or MATLAB's.
Id stored_type(Type type, bool matlab);

}  // namespace gridgemm::detail::io
