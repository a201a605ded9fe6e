#include "io/commit/merge.hpp"

#include <hdf5_hl.h>

#include <cmath>
#include <map>

#include "io/commit/carry_over.hpp"
#include "io/commit/scratch.hpp"
#include "io/dataset/whole_values.hpp"
#include "io/formats/marks.hpp"
#include "io/hdf5/inspect.hpp"
#include "io/hdf5/objects.hpp"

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

/// Makes a dataset grow as the old one did, in the same chunks.
void make_extendible(hid_t old, hid_t type, hid_t creation) {
  const auto chunk = chunk_of(old);
  check(H5Pset_chunk(creation, int(chunk.size()), chunk.data()), "H5Pset_chunk");
  check(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_INCR), "H5Pset_alloc_time");
  check(H5Pset_fill_time(creation, H5D_FILL_TIME_IFSET), "H5Pset_fill_time");
  if (H5Tget_class(type) != H5T_FLOAT) return;
  double fill = NAN;
  if (!has_mark(old, "_FillValue") && H5Tequal(own(H5Dget_type(old), "H5Dget_type").get(), type) > 0) {
    const Id before = own(H5Dget_create_plist(old), "H5Dget_create_plist");
    if (H5Pget_fill_value(before.get(), H5T_NATIVE_DOUBLE, &fill) < 0) return;  // it has none
  }
  check(H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &fill), "H5Pset_fill_value");
}

class Merger {
 public:
  Merger(const fs::path& result, const Target& target, hid_t merged, ProgressMonitor& monitor)
      : target_(target),
        monitor_(monitor),
        result_(open_to_read(result)),
        original_(target.update ? open_to_read(target.file) : Id()),
        merged_(merged) {}

  void run() {
    const std::string& top = target_.dataset;
    // Deleting first lets the new values take the place of the old.
    if (find_entry(merged_, top) != Entry::nothing) {
      for (const std::string& path : paths_in(merged_, top)) scales_[path] = detach_scales(merged_, path);
      check(H5Ldelete(merged_, top.c_str(), H5P_DEFAULT), "H5Ldelete");
    }
    for (const std::string& path : paths_in(result_.get(), top)) add(path);
  }

 private:
  // H5Ocopy would crash if a write failed.
  void add(const std::string& path) {
    const Id source = open_object(result_.get(), path);
    const bool dataset = kind_of(source.get()) == Entry::dataset;
    const Id old = original_ && find_entry(original_.get(), path) == kind_of(source.get())
                       ? open_object(original_.get(), path)
                       : Id();
    const Id creation = dataset ? own(H5Dget_create_plist(source.get()), "H5Dget_create_plist")
                                : group_creation(tracks_order(merged_));
    // Only then can an object have attributes of over 64 KiB.
    if (old && !is_lightly_annotated(old.get()))
      check(H5Pset_attr_creation_order(creation.get(), H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED),
            "H5Pset_attr_creation_order");
    const Id links = target_.matlab ? own(H5Pcreate(H5P_LINK_CREATE), "H5Pcreate") : link_creation();
    Id copy = dataset ? add_dataset(path, source.get(), old, links.get(), creation.get())
                      : own(H5Gcreate2(merged_, path.c_str(), links.get(), creation.get(), H5P_DEFAULT),
                            "H5Gcreate2");
    copy_attributes(source.get(), copy.get());
    if (old) carry_over(old.get(), copy.get());
    if (dataset)
      check(H5Dflush(copy.get()), "H5Dflush");  // closing would not say that cached chunks were lost
  }

  Id add_dataset(const std::string& path, hid_t source, const Id& old, hid_t links, hid_t creation) {
    const Id type = own(H5Dget_type(source), "H5Dget_type");
    const bool same_shape = old && extents_of(old.get()) == extents_of(source);
    const bool grows = same_shape && is_extendible(old.get());
    if (grows) make_extendible(old.get(), type.get(), creation);
    const Id space = own(H5Dget_space(grows ? old.get() : source), "H5Dget_space");
    Id copy = own(H5Dcreate2(merged_, path.c_str(), type.get(), space.get(), links, creation, H5P_DEFAULT),
                  "H5Dcreate2");
    copy_values(source, copy.get(), monitor_);
    if (!same_shape) return copy;
    for (const auto& [axis, scale] : scales_[path])
      check(H5DSattach_scale(copy.get(), scale.get(), axis), "H5DSattach_scale");
    return copy;
  }

  const Target& target_;
  ProgressMonitor& monitor_;
  Id result_;
  Id original_;  ///< of an update in place
  hid_t merged_;
  std::map<std::string, Scales> scales_;
};

}  // namespace

bool is_extendible(hid_t dataset) {
  auto most = extents_of(dataset);
  check(H5Sget_simple_extent_dims(own(H5Dget_space(dataset), "H5Dget_space").get(), nullptr, most.data()),
        "H5Sget_simple_extent_dims");
  return most != extents_of(dataset) && !chunk_of(dataset).empty();
}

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
  Merger(result, target, file.get(), monitor).run();
  close_file(std::move(file));
}

}  // namespace gridgemm::detail::io
