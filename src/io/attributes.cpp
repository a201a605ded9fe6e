#include "io/attributes.hpp"

#include "io/first_rank.hpp"
#include "io/inspect.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail {
namespace io {
namespace {

/// Raised when a reader of the last format could misread a new file; see docs/files.md.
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
      MatrixName name = split();
      const Id file = open_to_read(name.file);
      if (name.dataset.empty()) name.dataset = only_matrix(file.get());
      const Id attribute =
          own(H5Aopen_by_name(file.get(), name.dataset.c_str(), key, H5P_DEFAULT, H5P_DEFAULT),
              "H5Aopen_by_name");
      if (H5Sget_simple_extent_npoints(own(H5Aget_space(attribute.get()), "H5Aget_space").get()) != 1) return;
      char* letters = nullptr;
      check(H5Aread(attribute.get(), text_type().get(), static_cast<void*>(&letters)), "H5Aread");
      if (letters != nullptr) value = letters;
      H5free_memory(letters);
    } catch (const Error& error) {
      // Of any other fault, whoever needs the file says what it is.
      if (is_disk_error(error.what())) throw failure("{}: {}", split().text(), error.what());
    }
  });
  return comm.broadcast(value);
}

}  // namespace

void attach(const fs::path& path, const std::string& dataset, const OutputMatrix::Attributes& provenance) {
  Id file = open_to_write(path);
  const Id scalar = own(H5Screate(H5S_SCALAR), "H5Screate");
  const auto set = [&](const char* key, hid_t type, const void* value) {
    if (check(H5Aexists_by_name(file.get(), dataset.c_str(), key, H5P_DEFAULT), "H5Aexists_by_name") > 0)
      check(H5Adelete_by_name(file.get(), dataset.c_str(), key, H5P_DEFAULT), "H5Adelete_by_name");
    const Id attribute = own(H5Acreate_by_name(file.get(), dataset.c_str(), key, type, scalar.get(),
                                               H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                             "H5Acreate_by_name");
    check(H5Awrite(attribute.get(), type, value), "H5Awrite");
  };
  set("gridgemm_format", H5T_NATIVE_INT, &format_version);

  const Id text = text_type();
  for (const auto& [key, value] : provenance) {
    const char* letters = value.c_str();
    set(key.c_str(), text.get(), static_cast<const void*>(&letters));
  }
  close_file(std::move(file));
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
