#include "io/hdf5/inspect.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "io/dataset/storage.hpp"
#include "io/formats/marks.hpp"

namespace gridgemm::detail::io {
namespace {

constexpr std::size_t most_axes = 3;

/// Storage is inspected as HDF5 has it, and only then does the last axis become the parts of each element.
Description inspect_complex_axis(hid_t dataset, bool may_narrow) {
  std::vector<hsize_t> extents = extents_of(dataset);
  if (extents.empty() || extents.back() != 2) {
    throw bad_input(
        "has the attribute __complex__, but no last axis of 2 for the real and imaginary parts; save it "
        "again, or remove the attribute");
  }
  extents.pop_back();
  Description matrix{fold_checked(extents), inspect_element(dataset, true)};
  matrix.extents.push_back(2);
  inspect_storage(dataset, matrix);

  matrix.extents.pop_back();
  if (!matrix.chunk.empty()) matrix.chunk.pop_back();
  if (matrix.extents.empty() && matrix.storage == Storage::chunked) {  // a scalar has no chunks to share out
    matrix.storage = Storage::compact;
    matrix.filtered = false;
  }
  matrix.complex_axis = true;
  matrix.element = inspect_element(dataset, may_narrow, true);
  return matrix;
}

}  // namespace

Folding fold_checked(const std::vector<hsize_t>& extents) {
  if (extents.size() > most_axes) {
    throw bad_input("has {} dimensions, and a stack of matrices has 3; merge those that count its pages",
                    extents.size());
  }
  hsize_t room = max_elements;
  for (const hsize_t extent : extents) room /= std::max<hsize_t>(extent, 1);
  if (room == 0) {
    throw bad_input("claims the shape {}, which is too large for any machine; save it again",
                    fmt::join(extents, "x"));
  }
  return Folding::of({extents.begin(), extents.end()});
}

bool has_complex_axis(hid_t dataset) {
  if (!has_mark(dataset, "__complex__")) return false;
  const H5T_class_t kind = element_class(dataset);
  return kind == H5T_FLOAT || kind == H5T_INTEGER;
}

Description inspect_empty(hid_t dataset, const Extents& extents, const std::string& element) {
  Description matrix{fold_checked({extents.begin(), extents.end()}), inspect_element(dataset, true)};
  if (element.empty()) return matrix;
  matrix.element.name = element;
  matrix.element.integral = !element.starts_with('f') && !element.starts_with('c');
  matrix.element.natural = make_type(element.starts_with('c'), element != "f32" && element != "c64");
  return matrix;
}

Description inspect(hid_t dataset, bool may_narrow) {
  if (H5Sget_simple_extent_type(dataspace_of(dataset).get()) == H5S_NULL)
    throw bad_input("has no shape and no values; give an empty matrix a shape, such as 0x4");
  if (has_complex_axis(dataset)) return inspect_complex_axis(dataset, may_narrow);
  Description matrix{fold_checked(extents_of(dataset)), inspect_element(dataset, may_narrow)};
  inspect_storage(dataset, matrix);
  return matrix;
}

}  // namespace gridgemm::detail::io
