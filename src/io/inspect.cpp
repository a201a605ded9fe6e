#include "io/inspect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

constexpr std::size_t most_axes = 3;

Id open_dataset(hid_t file, const std::string& path) {
  return own(H5Dopen2(file, path.c_str(), H5P_DEFAULT), "H5Dopen2");
}

std::vector<hsize_t> extents_of(hid_t dataset) {
  const Id space = own(H5Dget_space(dataset), "H5Dget_space");
  std::vector<hsize_t> extents(check(H5Sget_simple_extent_ndims(space.get()), "H5Sget_simple_extent_ndims"));
  check(H5Sget_simple_extent_dims(space.get(), extents.data(), nullptr), "H5Sget_simple_extent_dims");
  return extents;
}

struct Listed {
  std::string path;
  std::vector<hsize_t> extents;
};

/// The vectors, matrices and stacks; or else the scalars, as a product of two vectors is one.
std::vector<Listed> list_matrices(hid_t file) {
  std::vector<Listed> matrices;
  std::vector<Listed> scalars;
  for (const std::string& path : list_links(file, true)) {
    if (find_entry(file, path) != Entry::dataset) continue;
    auto extents = extents_of(open_dataset(file, path).get());
    if (extents.size() <= most_axes) (extents.empty() ? scalars : matrices).push_back({path, extents});
  }
  return matrices.empty() ? scalars : matrices;
}

std::string describe(const std::vector<Listed>& matrices) {
  constexpr std::size_t most = 20;
  if (matrices.empty()) return "the file holds no matrix (a dataset with one to three dimensions)";
  std::string text = "the file holds";
  for (std::size_t i = 0; i < std::min(matrices.size(), most); ++i) {
    const auto& [path, extents] = matrices[i];
    text += fmt::format("{} {} ({})", i == 0 ? "" : ",", path, fmt::join(extents, "x"));
  }
  return matrices.size() > most ? fmt::format("{} and {} more", text, matrices.size() - most) : text;
}

Error stored_transposed(const char* producer) {
  return bad_input("was saved by {}, which stores matrices transposed; this version does not read such files",
                   producer);
}

void inspect_entry(hid_t file, const std::string& path) {
  switch (find_entry(file, path)) {
    case Entry::dataset:
      return;
    case Entry::nothing:
      throw bad_input("no such dataset; {}", describe(list_matrices(file)));
    case Entry::group:
      throw bad_input("is a group, not a dataset; {}", describe(list_matrices(file)));
    case Entry::other:
      throw bad_input("is not a dataset; {}", describe(list_matrices(file)));
    case Entry::broken_link:
      throw bad_input("is a link to something that is missing or damaged");
    case Entry::external_link:
      throw bad_input("leads through an external link; name the file that holds the data");
  }
}

void inspect_markers(hid_t file, const std::string& path) {
  const auto marked = [&](const std::string& object, const char* attribute) {
    return check(H5Aexists_by_name(file, object.c_str(), attribute, H5P_DEFAULT), "H5Aexists_by_name") > 0;
  };
  for (const std::string& step : path_steps(path)) {
    const Entry entry = find_entry(file, step);
    if (entry != Entry::group && entry != Entry::dataset) return;
    if (marked(step, "MATLAB_class")) throw stored_transposed("MATLAB");
    if (marked(step, "OCTAVE_NEW_FORMAT")) throw stored_transposed("Octave");
  }
  for (const char* packing : {"scale_factor", "add_offset", "_Unsigned"}) {
    if (marked(path, packing)) {
      throw bad_input("holds packed netCDF values (it has the attribute {}); save them unpacked", packing);
    }
  }
}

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
    inspect_filters(creation.get());
  }
  H5D_space_status_t space{};
  check(H5Dget_space_status(dataset, &space), "H5Dget_space_status");
  if (space == H5D_SPACE_STATUS_NOT_ALLOCATED && matrix.rows * matrix.cols > 0) {
    throw bad_input("was created but never written");
  }
}

}  // namespace

void inspect_producer(hid_t file, const fs::path& path) {
  if (user_block_size(file) == 0) return;
  std::string header(64, '\0');
  if (!std::ifstream(path).read(header.data(), std::ssize(header)))
    throw bad_input("cannot read the file's header");
  if (header.starts_with("MATLAB")) throw stored_transposed("MATLAB");
  if (header.starts_with("Julia data file") || header.starts_with("HDF5-based Julia")) {
    throw stored_transposed("Julia (JLD)");
  }
}

std::string only_matrix(hid_t file) {
  const auto matrices = list_matrices(file);
  if (matrices.size() == 1) return matrices[0].path;
  const auto is_matrix = [](const Listed& listed) { return listed.extents.size() == 2; };
  if (std::ranges::count_if(matrices, is_matrix) == 1) return std::ranges::find_if(matrices, is_matrix)->path;
  throw bad_input("{}{}", describe(matrices), matrices.empty() ? "" : "; name one, as FILE:DATASET");
}

Description inspect(hid_t file, const std::string& dataset) {
  inspect_markers(file, dataset);
  inspect_entry(file, dataset);
  const Id opened = open_dataset(file, dataset);

  const auto extents = extents_of(opened.get());
  if (extents.size() > most_axes) {
    throw bad_input("has {} dimensions ({}), and a stack of matrices has 3; merge its leading ones",
                    extents.size(), fmt::join(extents, "x"));
  }
  if (H5Sget_simple_extent_type(own(H5Dget_space(opened.get()), "H5Dget_space").get()) == H5S_NULL)
    throw bad_input("has no shape and no values");
  hsize_t room = max_elements;
  for (const hsize_t extent : extents) room /= std::max<hsize_t>(extent, 1);
  if (room == 0) throw bad_input("claims the shape {}, which is too large", fmt::join(extents, "x"));
  Description matrix{Folding::of({extents.begin(), extents.end()}), inspect_element(opened.get())};
  inspect_storage(opened.get(), matrix);
  return matrix;
}

}  // namespace gridgemm::detail::io
