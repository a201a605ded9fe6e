#include "io/commit/merge.hpp"

#include <hdf5_hl.h>

#include <cmath>
#include <map>

#include "io/commit/carry_over.hpp"
#include "io/commit/scratch.hpp"
#include "io/dataset/whole_values.hpp"
#include "io/formats/marks.hpp"

namespace gridgemm::detail::io {
namespace {

/// A dataset's dimension scales, each with its axis. They are netCDF's dimensions.
using Scales = std::vector<std::pair<unsigned, Id>>;

/// Scales point back at their datasets, so one that goes must be detached. A damaged list is not ours to
/// mend.
Scales detach_scales(hid_t file, const std::string& path) {
  Scales scales;
  if (find_entry(file, path) != Entry::dataset || !is_hard_link(file, path)) return scales;
  const Id dataset = open_object(file, path);
  if (!has_mark(dataset.get(), "DIMENSION_LIST")) return scales;
  const auto add = [](hid_t, unsigned axis, hid_t scale, void* into) noexcept {
    H5Iinc_ref(scale);
    static_cast<Scales*>(into)->emplace_back(axis, Id(scale, H5Idec_ref));
    return herr_t{0};
  };
  for (unsigned axis = 0; axis < extents_of(dataset.get()).size(); ++axis)
    H5DSiterate_scales(dataset.get(), axis, nullptr, add, &scales);
  for (const auto& [axis, scale] : scales) H5DSdetach_scale(dataset.get(), scale.get(), axis);
  return scales;
}

/// Whether the root records the order in which its members were made. netCDF changes only such a file.
bool tracks_order(hid_t file) {
  const Id creation = own(H5Gget_create_plist(open_object(file, "/").get()));
  unsigned flags = 0;
  check(H5Pget_link_creation_order(creation.get(), &flags));
  return flags != 0;
}

/// Makes a dataset grow as the old one did, in the same chunks.
void make_extendible(hid_t old, hid_t type, hid_t creation) {
  const auto chunk = chunk_of(old);
  check(H5Pset_chunk(creation, int(chunk.size()), chunk.data()));
  check(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_INCR));
  check(H5Pset_fill_time(creation, H5D_FILL_TIME_IFSET));
  if (H5Tget_class(type) != H5T_FLOAT) return;
  double fill = NAN;
  if (!has_mark(old, "_FillValue") && H5Tequal(type_of(old).get(), type) > 0) {
    const Id before = creation_of(old);
    if (H5Pget_fill_value(before.get(), H5T_NATIVE_DOUBLE, &fill) < 0) return;  // it has none
  }
  check(H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &fill));
}

/// Copies a dataset of the result. It takes over what it can of `old`, which it replaces in an update.
Id add_dataset(hid_t merged, const std::string& path, hid_t source, const Id& old, const Scales& scales,
               hid_t links, hid_t creation, ProgressMonitor& monitor) {
  const Id type = type_of(source);
  const bool same_shape = old && extents_of(old.get()) == extents_of(source);
  const bool grows = same_shape && is_extendible(old.get());
  if (grows) make_extendible(old.get(), type.get(), creation);
  const Id space = dataspace_of(grows ? old.get() : source);
  Id copy = own(H5Dcreate2(merged, path.c_str(), type.get(), space.get(), links, creation, H5P_DEFAULT));
  copy_values(source, copy.get(), monitor);
  if (!same_shape) return copy;
  for (const auto& [axis, scale] : scales) check(H5DSattach_scale(copy.get(), scale.get(), axis));
  return copy;
}

// H5Ocopy would crash if a write failed.
void add_result(hid_t merged, const Id& result, const Target& target, ProgressMonitor& monitor) {
  const Id original = target.update ? open_to_read(target.file) : Id();
  const std::string& top = target.dataset;
  std::map<std::string, Scales> scales;
  // Deleting first lets the new values take the place of the old.
  if (find_entry(merged, top) != Entry::nothing) {
    for (const std::string& path : paths_in(merged, top)) scales[path] = detach_scales(merged, path);
    check(H5Ldelete(merged, top.c_str(), H5P_DEFAULT));
  }
  const Id links = target.matlab ? own(H5Pcreate(H5P_LINK_CREATE)) : link_creation();
  for (const std::string& path : paths_in(result.get(), top)) {
    const Id source = open_object(result.get(), path);
    const Entry kind = kind_of(source.get());
    const bool dataset = kind == Entry::dataset;
    const Id old =
        original && find_entry(original.get(), path) == kind ? open_object(original.get(), path) : Id();
    const Id creation = dataset ? creation_of(source.get()) : group_creation(tracks_order(merged));
    // Only then can an object have attributes of over 64 KiB.
    if (old && !is_lightly_annotated(old.get()))
      check(H5Pset_attr_creation_order(creation.get(), H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    const Id copy = dataset ? add_dataset(merged, path, source.get(), old, scales[path], links.get(),
                                          creation.get(), monitor)
                            : own(H5Gcreate2(merged, path.c_str(), links.get(), creation.get(), H5P_DEFAULT));
    copy_attributes(source.get(), copy.get());
    if (old) carry_over(old.get(), copy.get());
    if (dataset) check(H5Dflush(copy.get()));  // closing would not say that cached chunks were lost
  }
}

}  // namespace

void merge(const fs::path& result, const Target& target, ProgressMonitor& monitor) {
  require_space(target.file.parent_path(),
                space_to_place(target, Placing::merge, Index(fs::file_size(result))));
  const fs::path merged = merged_path(result);
  std::error_code error;
  fs::copy_file(target.file, merged, error);
  if (!error) fs::permissions(merged, fs::perms::owner_read | fs::perms::owner_write, error);
  if (error) throw failure("cannot copy the file: {}", error.message());
  reserve_space(merged, Index(fs::file_size(merged) + fs::file_size(result)));

  Id file = open_to_write(merged);
  add_result(file.get(), open_to_read(result), target, monitor);
  close_file(std::move(file));
}

}  // namespace gridgemm::detail::io
