#include "io/listing.hpp"

#include <algorithm>

#include "io/formats/sliced_name.hpp"
#include "io/formats/slicing.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy_source.hpp"

namespace gridgemm::detail {
namespace io {
namespace {

Listed entry_of(const std::string& name, Found found, const std::string& slice) {
  Extents shape = take_slice(found, slice).folding().extents;
  if (found.origin.order == Order::column_major) std::ranges::reverse(shape);
  return {name + slice, shape, found.origin, ""};
}

std::vector<Listed> entries_under(const SlicedName& name, const Reading& reading) {
  const auto& [file, dataset] = name.array;
  if (is_npy_file(file))
    return {entry_of(fs::path(file).filename(), NpySource(file, dataset, reading).take_array(), name.slice)};
  Lookup lookup(file, reading);
  if (name.slice.empty()) return lookup.list(dataset.empty() ? "/" : dataset);
  const std::string path = dataset.empty() ? lookup.only_matrix() : dataset;
  return {entry_of(path, lookup.matrix(lookup.find(path)), name.slice)};
}

}  // namespace
}  // namespace io

std::vector<Listed> list_entries(const std::string& name, const Reading& reading) {
  const io::SlicedName parts = io::split_input_name(name);
  std::vector<Listed> entries;
  io::about_input(parts.text(), [&] { entries = io::entries_under(parts, reading); });
  return entries;
}

}  // namespace gridgemm::detail
