#include "io/formats/marks.hpp"

#include <optional>

#include "io/dataset/selection.hpp"

namespace gridgemm::detail::io {
namespace {

/// An attribute's values, or a dataset's.
struct Values {
  Id type;
  Id space;
  std::function<void(hid_t type, void* into)> read;

  [[nodiscard]] hssize_t count() const { return H5Sget_simple_extent_npoints(space.get()); }
};

Values of_attribute(hid_t attribute) {
  return {own(H5Aget_type(attribute)), own(H5Aget_space(attribute)),
          [=](hid_t type, void* into) { check(H5Aread(attribute, type, into)); }};
}

Values of_dataset(hid_t dataset) {
  return {type_of(dataset), dataspace_of(dataset), [=](hid_t type, void* into) {
            check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, into));
          }};
}

std::string as_text(const Values& values) {
  constexpr std::size_t longest = 4096;
  const hid_t type = values.type.get();
  if (H5Tget_class(type) != H5T_STRING || values.count() != 1 || H5Tget_size(type) > longest) return "";
  if (check(H5Tis_variable_str(type)) > 0) {
    char* letters = nullptr;
    values.read(type, static_cast<void*>(&letters));
    const Handle<char*> owned(letters, [](char* used) { H5free_memory(used); });
    return letters == nullptr ? "" : letters;
  }
  std::string text(H5Tget_size(type) + 1, '\0');
  values.read(type, text.data());
  text.resize(text.find('\0'));
  text.resize(text.find_last_not_of(' ') + 1);  // Fortran pads with spaces
  return text;
}

std::vector<Index> as_integers(const Values& values) {
  const H5T_class_t kind = H5Tget_class(values.type.get());
  const bool bits = kind == H5T_BITFIELD;  // as PyTables stores a boolean
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT && !bits) || values.count() < 1 ||
      values.count() > H5S_MAX_RANK)
    return {};
  std::vector<Index> integers(values.count());
  values.read(bits ? H5T_NATIVE_B64 : H5T_NATIVE_INT64, integers.data());
  return integers;
}

/// Of numbers, of texts of one length, or of the one sequence that PyTables pickles Python's objects into.
std::optional<std::string> as_bytes(const Values& values) {
  const hid_t type = values.type.get();
  if (H5Tget_class(type) == H5T_VLEN && values.count() == 1) {
    hvl_t sequence{};
    values.read(type, &sequence);
    const Handle<void*> owned(sequence.p, [](void* used) { H5free_memory(used); });
    return std::string(static_cast<const char*>(sequence.p), sequence.len);
  }
  const auto size = Index(H5Tget_size(type));
  if (H5Tdetect_class(type, H5T_VLEN) != 0 || H5Tis_variable_str(type) != 0 || size == 0 ||
      values.count() > GiB / size) {
    return std::nullopt;
  }
  std::string bytes(values.count() * size, '\0');
  values.read(type, bytes.data());
  return bytes;
}

}  // namespace

bool has_mark(hid_t object, const char* attribute) { return check(H5Aexists(object, attribute)) > 0; }

std::string text_mark(hid_t object, const char* attribute) {
  return has_mark(object, attribute) ? as_text(of_attribute(open_attribute(object, attribute).get())) : "";
}

std::vector<Index> integers_mark(hid_t object, const char* attribute) {
  return has_mark(object, attribute) ? as_integers(of_attribute(open_attribute(object, attribute).get()))
                                     : std::vector<Index>();
}

std::string text_in(hid_t dataset) { return as_text(of_dataset(dataset)); }
std::vector<Index> integers_in(hid_t dataset) { return as_integers(of_dataset(dataset)); }

bool same_labels(hid_t dataset, hid_t other) {
  const auto bytes = as_bytes(of_dataset(dataset));
  return bytes && bytes == as_bytes(of_dataset(other));
}

bool has_rhdf5_mark(hid_t dataset) {
  return has_mark(dataset, "rhdf5-NA.OK") || has_mark(dataset, "storage.mode");
}

std::vector<std::string> attribute_names(hid_t object) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5A_info_t*, void* into) noexcept {
    static_cast<std::vector<std::string>*>(into)->emplace_back(name);
    return herr_t{0};
  };
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names));
  return names;
}

void set_attribute(hid_t file, const std::string& path, const char* key, hid_t type, const void* value,
                   const Extents& extents) {
  if (check(H5Aexists_by_name(file, path.c_str(), key, H5P_DEFAULT)) > 0)
    check(H5Adelete_by_name(file, path.c_str(), key, H5P_DEFAULT));
  const Id attribute = own(H5Acreate_by_name(file, path.c_str(), key, type, space_of(extents).get(),
                                             H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute.get(), type, value));
}

void set_text(hid_t file, const std::string& path, const char* key, const char* letters) {
  const Id text = own(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(text.get(), H5T_VARIABLE));
  check(H5Tset_cset(text.get(), H5T_CSET_UTF8));
  set_attribute(file, path, key, text.get(), static_cast<const void*>(&letters));
}

void mark_format(hid_t file, const std::string& path, Order order) {
  set_attribute(file, path, "gridgemm_format", H5T_NATIVE_INT, &newest_format);
  set_text(file, path, "gridgemm_order", order == Order::row_major ? "row-major" : "column-major");
}

}  // namespace gridgemm::detail::io
