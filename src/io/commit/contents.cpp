#include "io/commit/contents.hpp"

#include <algorithm>

#include "io/commit/scratch.hpp"
#include "io/dataset/selection.hpp"
#include "io/formats/marks.hpp"
#include "io/formats/matlab_output.hpp"
#include "io/hdf5/inspect.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

/// Large matrices start on a boundary that suits pages and the usual stripes.
constexpr Index aligned_from = 16 * MiB;
constexpr Index alignment = MiB;

Id create_file(const fs::path& path, const Contents& contents) {
  const Id access = scratch_access();
  check(H5Pset_alignment(access.get(), aligned_from, alignment));
  const Id creation = own(H5Pcreate(H5P_FILE_CREATE));
  if (!contents.convention.matlab) {
    if (contents.netcdf) track_order(creation.get());
    return own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation.get(), access.get()));
  }

  // HDF5 makes no file whose user block is smaller than its alignment, but opens one.
  check(H5Pset_userblock(creation.get(), matlab_user_block));
  close_file(own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation.get(), scratch_access().get())));
  write_matlab_header(path);
  return own(H5Fopen(path.c_str(), H5F_ACC_RDWR, access.get()));
}

}  // namespace

void check_names(const Contents& contents) {
  if (!contents.convention.matlab) return;
  if (path_steps(contents.path).size() > 1)
    throw bad_input("a result in a MATLAB file is a variable, not a part of one; name it as in FILE:C");
  require_matlab_name(contents.path.substr(1));
  if (!contents.group) return;
  for (const NewDataset& dataset : contents.datasets) require_matlab_name(dataset.name);
}

Index file_bytes(const Contents& contents) {
  Index bytes = 63 * KiB;
  for (const auto& [name, folding, type] : contents.datasets) {
    const auto [rows, cols] = std::pair(folding.rows, folding.cols);
    if (rows < 0 || cols < 0 || rows > (max_elements - bytes / 16) / std::max<Index>(cols, 1))
      throw bad_input("a file cannot hold a {}x{} matrix", rows, cols);
    const Index values = rows * cols * size_of(type);
    bytes += values + KiB + 4 * std::ssize(name) + (values >= aligned_from ? alignment : 0);
  }
  return bytes;
}

Id contiguous_creation() {
  Id creation = own(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_alloc_time(creation.get(), H5D_ALLOC_TIME_EARLY));
  check(H5Pset_fill_time(creation.get(), H5D_FILL_TIME_NEVER));
  return creation;
}

Id lay_out(const fs::path& path, const Contents& contents, Index bytes,
           const std::function<Id(const NewDataset&)>& creation, ProgressMonitor& monitor) {
  const bool matlab = contents.convention.matlab;
  Id file = create_file(path, contents);
  reserve_space(path, bytes);
  const Id links = link_creation();
  if (contents.group && matlab) {
    std::vector<std::string> fields(contents.datasets.size());
    std::ranges::transform(contents.datasets, fields.begin(), &NewDataset::name);
    create_matlab_struct(file.get(), contents.path, std::move(fields));
  } else if (contents.group) {
    own(H5Gcreate2(file.get(), contents.path.c_str(), links.get(), group_creation(contents.netcdf).get(),
                   H5P_DEFAULT));
  }
  if (contents.group) mark_format(file.get(), contents.path, contents.convention.order);
  for (const NewDataset& dataset : contents.datasets) {
    const std::string name = contents.path_of(dataset);
    const Extents& extents = dataset.folding.extents;
    if (matlab) {
      create_matlab_array(file.get(), name, extents, dataset.type, creation(dataset).get());
    } else {
      own(H5Dcreate2(file.get(), name.c_str(), contents.type_of(dataset).get(), space_of(extents).get(),
                     links.get(), creation(dataset).get(), H5P_DEFAULT));
    }
    mark_format(file.get(), name, contents.convention.order);
    monitor.beat();
  }
  return file;
}

bool can_take_up(const fs::path& path, const Contents& contents) {
  const NewDataset& wanted = contents.datasets.front();
  try {
    if (const Index bytes = file_bytes(contents); Index(fs::file_size(path)) < bytes)
      fs::resize_file(path, bytes);
    Id file = open_to_write(path);
    Id dataset = own(H5Dopen2(file.get(), contents.path.c_str(), H5P_DEFAULT));
    const bool alike =
        user_block_size(file.get()) == (contents.convention.matlab ? matlab_user_block : 0) &&
        H5Dget_offset(dataset.get()) != HADDR_UNDEF &&
        H5Sextent_equal(dataspace_of(dataset.get()).get(), space_of(wanted.folding.extents).get()) > 0 &&
        H5Tequal(type_of(dataset.get()).get(), contents.type_of(wanted).get()) > 0;
    dataset = {};
    close_file(std::move(file));
    return alike;
  } catch (const std::exception& error) {
    if (as_error(error).cause() == Cause::disk) throw;
    return false;
  }
}

}  // namespace gridgemm::detail::io
