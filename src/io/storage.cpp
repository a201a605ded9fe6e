#include "io/storage.hpp"

#include <array>

namespace gridgemm::detail::io {
namespace {

void inspect_filters(hid_t creation) {
  const unsigned count = check(H5Pget_nfilters(creation), "H5Pget_nfilters");
  for (unsigned i = 0; i < count; ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        check(H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr),
              "H5Pget_filter2");
    if (H5Zfilter_avail(filter) <= 0) {  // the search itself fails where the plugin folder is missing
      throw bad_input(
          "needs the HDF5 filter {} ({}), which is not installed; set HDF5_PLUGIN_PATH, or save it with gzip",
          filter, name[0] == '\0' ? "unnamed" : name.data());
    }
  }
}

}  // namespace

void inspect_storage(hid_t dataset, Description& matrix) {
  const Id creation = own(H5Dget_create_plist(dataset), "H5Dget_create_plist");
  const H5D_layout_t layout = check(H5Pget_layout(creation.get()), "H5Pget_layout");
  // HDF5 reads the missing parts of these as zeros, without an error.
  if (layout == H5D_VIRTUAL || check(H5Pget_external_count(creation.get()), "H5Pget_external_count") > 0) {
    throw bad_input("is virtual or keeps its values in other files; copy it into an ordinary dataset");
  }
  if (layout == H5D_COMPACT) matrix.storage = Storage::compact;
  if (layout == H5D_CHUNKED) {
    std::vector<hsize_t> chunk(matrix.extents.size());
    check(H5Pget_chunk(creation.get(), int(chunk.size()), chunk.data()), "H5Pget_chunk");
    matrix.storage = Storage::chunked;
    matrix.chunk.assign(chunk.begin(), chunk.end());
    matrix.filtered = H5Pget_nfilters(creation.get()) > 0;
    inspect_filters(creation.get());
  }
  H5D_space_status_t space{};
  check(H5Dget_space_status(dataset, &space), "H5Dget_space_status");
  if (space == H5D_SPACE_STATUS_NOT_ALLOCATED && matrix.rows * matrix.cols > 0) {
    throw bad_input("was created but never written");
  }
}

}  // namespace gridgemm::detail::io
