#include "io/inspect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "io/naming.hpp"
#include "io/storage.hpp"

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

Description inspect(hid_t file, const std::string& dataset, bool may_narrow) {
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
  Description matrix{Folding::of({extents.begin(), extents.end()}),
                     inspect_element(opened.get(), may_narrow)};
  inspect_storage(opened.get(), matrix);
  return matrix;
}

}  // namespace gridgemm::detail::io
