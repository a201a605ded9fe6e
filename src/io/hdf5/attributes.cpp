#include "io/hdf5/attributes.hpp"

#include "io/dataset/selection.hpp"
#include "io/first_rank.hpp"
#include "io/formats/lookup.hpp"
#include "io/formats/marks.hpp"

namespace gridgemm::detail {
namespace io {
namespace {

/// Raised when a reader of the last format could misread a new file; see docs/outputs.md.
constexpr int format_version = 1;

Id text_type() {
  Id text = own(H5Tcopy(H5T_C_S1), "H5Tcopy");
  check(H5Tset_size(text.get(), H5T_VARIABLE), "H5Tset_size");
  check(H5Tset_cset(text.get(), H5T_CSET_UTF8), "H5Tset_cset");
  return text;
}

std::string attribute_of(const Communicator& comm, const std::function<MatrixName()>& split,
                         const char* key) {
  std::string value;
  on_first_rank(comm, [&] {
    const QuietErrors quiet;
    try {
      const MatrixName name = split();
      Lookup lookup(name.file, {});
      const Variable variable = lookup.find(name.dataset.empty() ? lookup.only_matrix() : name.dataset);
      value = text_mark(variable.object->id.get(), key);
    } catch (const Error& error) {
      // Of any other fault, whoever needs the file says what it is.
      if (error.cause() == Cause::disk)
        throw reworded(error, split().text() + ": " + error.what(), Status::failure);
    }
  });
  return comm.broadcast(value);
}

}  // namespace

void set_attribute(hid_t file, const std::string& path, const char* key, hid_t type, const void* value,
                   const Extents& extents) {
  if (check(H5Aexists_by_name(file, path.c_str(), key, H5P_DEFAULT), "H5Aexists_by_name") > 0)
    check(H5Adelete_by_name(file, path.c_str(), key, H5P_DEFAULT), "H5Adelete_by_name");
  const Id attribute = own(H5Acreate_by_name(file, path.c_str(), key, type, space_of(extents).get(),
                                             H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                           "H5Acreate_by_name");
  check(H5Awrite(attribute.get(), type, value), "H5Awrite");
}

void set_text(hid_t file, const std::string& path, const char* key, const char* letters) {
  set_attribute(file, path, key, text_type().get(), static_cast<const void*>(&letters));
}

void mark_format(hid_t file, const std::string& path, Order order) {
  set_attribute(file, path, "gridgemm_format", H5T_NATIVE_INT, &format_version);
  set_text(file, path, "gridgemm_order", order == Order::row_major ? "row-major" : "column-major");
}

}  // namespace io

std::string input_attribute(const Communicator& comm, const std::string& name, const char* key) {
  return io::attribute_of(
      comm, [&] { return io::split_name(name); }, key);
}

std::string output_attribute(const Communicator& comm, const std::string& name, const char* key) {
  return io::attribute_of(
      comm, [&] { return io::output_name(name); }, key);
}

}  // namespace gridgemm::detail
