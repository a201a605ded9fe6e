#include "io/formats/marks.hpp"

#include <optional>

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
  return {own(H5Aget_type(attribute), "H5Aget_type"), own(H5Aget_space(attribute), "H5Aget_space"),
          [=](hid_t type, void* into) { check(H5Aread(attribute, type, into), "H5Aread"); }};
}

Values of_dataset(hid_t dataset) {
  return {own(H5Dget_type(dataset), "H5Dget_type"), own(H5Dget_space(dataset), "H5Dget_space"),
          [=](hid_t type, void* into) {
            check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, into), "H5Dread");
          }};
}

std::string as_text(const Values& values) {
  constexpr std::size_t longest = 4096;
  const hid_t type = values.type.get();
  if (H5Tget_class(type) != H5T_STRING || values.count() != 1 || H5Tget_size(type) > longest) return "";
  if (check(H5Tis_variable_str(type), "H5Tis_variable_str") > 0) {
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

Id open_mark(hid_t object, const char* attribute) {
  return has_mark(object, attribute) ? own(H5Aopen(object, attribute, H5P_DEFAULT), "H5Aopen") : Id();
}

}  // namespace

bool has_mark(hid_t object, const char* attribute) {
  return check(H5Aexists(object, attribute), "H5Aexists") > 0;
}

std::string text_mark(hid_t object, const char* attribute) {
  const Id mark = open_mark(object, attribute);
  return mark ? as_text(of_attribute(mark.get())) : "";
}

std::vector<Index> integers_mark(hid_t object, const char* attribute) {
  const Id mark = open_mark(object, attribute);
  return mark ? as_integers(of_attribute(mark.get())) : std::vector<Index>();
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

}  // namespace gridgemm::detail::io
