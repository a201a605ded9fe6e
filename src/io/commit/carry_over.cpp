#include "io/commit/carry_over.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "io/formats/marks.hpp"
#include "io/hdf5/inspect.hpp"

namespace gridgemm::detail::io {
namespace {

constexpr const char* list_mark = "gridgemm_attributes";

/// Version 0.1 did not list its attributes. These names are always its own.
constexpr std::array always_unlisted{"a",
                                     "b",
                                     "op_a",
                                     "op_b",
                                     "alpha",
                                     "beta",
                                     "math",
                                     "grid",
                                     "backend",
                                     "fallback_fraction",
                                     "verified",
                                     "residual",
                                     "created",
                                     "unchecked_rows",
                                     "checkpoint_id",
                                     "checkpoint_update"};

/// With these, readers would change or mask the new values. Attaching dimensions makes DIMENSION_LIST.
constexpr std::array of_old_values{"scale_factor", "add_offset",  "_Unsigned",   "valid_range",   "valid_min",
                                   "valid_max",    "__complex__", "rhdf5-NA.OK", "DIMENSION_LIST"};
constexpr std::array of_missing_values{"_FillValue", "missing_value"};
constexpr std::array of_axes{"DIMENSION_LABELS", "_Netcdf4Coordinates", "_Netcdf4Dimid"};

bool is_among(const auto& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

void copy_attribute(hid_t from, const std::string& name, hid_t to) {
  const Id source = open_attribute(from, name);
  // A named type belongs to its file, and a copy of it to none.
  const Id type = own(H5Tcopy(own(H5Aget_type(source.get())).get()));
  const Id space = own(H5Aget_space(source.get()));
  const Id creation = own(H5Aget_create_plist(source.get()));
  const Id copy = own(H5Acreate2(to, name.c_str(), type.get(), space.get(), creation.get(), H5P_DEFAULT));
  std::vector<std::byte> values(H5Sget_simple_extent_npoints(space.get()) * H5Tget_size(type.get()));
  if (values.empty()) return;
  check(H5Aread(source.get(), type.get(), values.data()));
  const Handle<int> read(
      0, [&](int /*unused*/) { H5Dvlen_reclaim(type.get(), space.get(), H5P_DEFAULT, values.data()); });
  check(H5Awrite(copy.get(), type.get(), values.data()));
}

/// Where the user has an attribute of a name that we use, ours has a prefix.
std::string prefixed(const std::string& name) { return "gridgemm_" + name; }

/// It used the other names only at times, so a user may have taken them since.
bool is_from_first_version(hid_t old, const std::string& name) {
  const std::string text = text_mark(old, name.c_str());
  if (text.empty() || !has_mark(old, "gridgemm_version")) return false;
  if (name == "c" || name == "inner" || name == "rows") return text.find(":/") != std::string::npos;
  if (name == "reduce") return text == "sum" || text == "sumsq";
  if (name == "moduli") return text_mark(old, "math") != "native";
  if (name == "seed") return !has_mark(old, "a");
  return is_among(always_unlisted, name);
}

bool is_our_attribute(hid_t old, const std::string& name) {
  if (name.starts_with(prefixed(""))) return true;
  if (has_mark(old, prefixed(name).c_str())) return false;
  if (has_mark(old, list_mark))
    return fmt::format(" {} ", text_mark(old, list_mark)).find(fmt::format(" {} ", name)) !=
           std::string::npos;
  return is_from_first_version(old, name);
}

/// Whether it names the old element type, for MATLAB, hdf5storage, R or Keras.
bool names_type(hid_t old, const std::string& name) {
  return name.starts_with("MATLAB_") || name.starts_with("Python.") || name == "storage.mode" ||
         (name == "dtype" && text_mark(old, "dtype") == "bfloat16");
}

}  // namespace

void set_provenance(hid_t file, const std::string& path, const PendingOutput::Attributes& provenance) {
  std::string names;
  for (const auto& [key, value] : provenance) {
    set_text(file, path, key.c_str(), value.c_str());
    names.append(names.empty() ? "" : " ").append(key);
  }
  set_text(file, path, list_mark, names.c_str());
}

void copy_attributes(hid_t from, hid_t to) {
  for (const std::string& name : attribute_names(from)) copy_attribute(from, name, to);
}

void carry_over(hid_t old, hid_t updated) {
  const bool datasets = kind_of(old) == Entry::dataset && kind_of(updated) == Entry::dataset;
  const Id type = datasets ? type_of(updated) : Id();
  const bool same_shape = datasets && extents_of(old) == extents_of(updated);
  const bool same_type = same_shape && H5Tequal(type_of(old).get(), type.get()) > 0;
  for (const std::string& name : attribute_names(old)) {
    if (is_our_attribute(old, name) || is_among(of_old_values, name) ||
        (!same_shape && is_among(of_axes, name)) || (!same_type && names_type(old, name))) {
      continue;
    }
    if (has_mark(updated, list_mark) && is_our_attribute(updated, name)) {
      set_text(updated, ".", prefixed(name).c_str(), text_mark(updated, name.c_str()).c_str());
      check(H5Adelete(updated, name.c_str()));
    }
    if (!datasets || !is_among(of_missing_values, name)) {
      if (!has_mark(updated, name.c_str())) copy_attribute(old, name, updated);
    } else if (H5Tget_class(type.get()) == H5T_FLOAT) {  // what was missing is NaN now
      const double wide = NAN;
      const float single = NAN;
      const bool is_single = H5Tget_size(type.get()) == sizeof single;
      set_attribute(updated, ".", name.c_str(), type.get(),
                    is_single ? static_cast<const void*>(&single) : &wide, {1});
    }
  }
}

bool is_lightly_annotated(hid_t old) {
  Index bytes = 0;
  for (const std::string& name : attribute_names(old)) {
    const Id attribute = open_attribute(old, name);
    if (H5Tdetect_class(own(H5Aget_type(attribute.get())).get(), H5T_REFERENCE) != 0) return false;
    bytes += Index(H5Aget_storage_size(attribute.get()));
  }
  return bytes < 32 * KiB;
}

}  // namespace gridgemm::detail::io
