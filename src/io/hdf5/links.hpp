#pragma once

#include <map>
#include <memory>
#include <optional>

#include "io/file_watch.hpp"
#include "io/hdf5/hdf5.hpp"

// Follows soft and external links one step at a time. HDF5 would do it in one call, but would not say which
// file and groups hold the object, and those carry its markers. Nothing here is collective.

namespace gridgemm::detail::io {

/// The file that `referrer` means by `name`, in HDF5's order of search. `variable` is the one in the
/// environment that lists folders.
std::optional<fs::path> locate_file(fs::path name, const fs::path& referrer, const char* variable,
                                    const fs::path& prefix = {});

struct SourceFile {
  Id id;
  fs::path path;       ///< absolute, as it was reached
  fs::path real_path;  ///< without symbolic links
  std::string header;  ///< the start of its user block
  FileWatch watch;
};

/// An open object, where it really is.
struct Object {
  std::shared_ptr<SourceFile> file;
  std::shared_ptr<const Object> parent;  ///< null for the root
  std::string name;                      ///< in its parent
  std::string path;                      ///< through hard links only
  Id id;
  Entry kind = Entry::group;

  /// FILE:/PATH, whatever soft, external and symbolic links led here.
  [[nodiscard]] std::string home() const { return file->real_path.string() + ":" + path; }
};

using ObjectPtr = std::shared_ptr<const Object>;

class Links {
 public:
  /// A file stays open while anything refers to it.
  ObjectPtr root(const fs::path& path);

  /// Null if `group` has no such link. One that leads nowhere is bad input.
  ObjectPtr child(const ObjectPtr& group, const std::string& name);

  /// Whether a file has changed since just before it was opened.
  [[nodiscard]] bool stale() const;

 private:
  ObjectPtr child(const ObjectPtr& group, const std::string& name, int& links_left);
  ObjectPtr walk(ObjectPtr start, const std::string& path, int& links_left);

  std::map<fs::path, std::weak_ptr<SourceFile>> files_;
  std::map<fs::path, FileVersion> versions_;
};

}  // namespace gridgemm::detail::io
