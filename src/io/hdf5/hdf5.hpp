#pragma once

#include <hdf5.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/handle.hpp"
#include "core/index.hpp"

// HDF5's identifiers and errors, in this project's terms. Nothing here is collective.

namespace gridgemm::detail::io {

namespace fs = std::filesystem;

using Id = Handle<hid_t>;

/// While one lives, HDF5 prints no error stack. The host program's handler is put back afterwards.
class QuietErrors {
 public:
  QuietErrors();
  QuietErrors(const QuietErrors&) = delete;
  QuietErrors& operator=(const QuietErrors&) = delete;
  ~QuietErrors();

 private:
  H5E_auto2_t handler_ = nullptr;
  void* data_ = nullptr;
  bool replaced_ = false;
};

/// Runs `work` with QuietErrors, and starts the message of any Error with `subject`.
void about(const std::string& subject, const std::function<void()>& work);

/// As about(), where whatever goes wrong is the file's fault. Names from the file are made printable.
void about_input(const std::string& subject, const std::function<void()>& work);

/// The innermost cause of the HDF5 call that has just failed.
std::string last_cause();

/// Whether that is the disk's, which says nothing of what the file holds.
bool disk_has_failed();

/// Throws bad input, with the way out, if `cause` says that the file is in a format that this HDF5 predates.
void expect_known_format(const std::string& cause);

/// Throws for the HDF5 call that has just failed.
[[noreturn]] void throw_last_error();

/// Returns `result` unless it is negative, which is how every HDF5 call fails.
template <class T>
T check(T result) {
  if (result < 0) throw_last_error();
  return result;
}

/// Checks and owns an identifier of any kind but a file that several ranks opened together.
Id own(hid_t id);

/// Closes a file that was written, where the last chance to see an error is.
void close_file(Id file);

/// Opens a user's file on this rank alone. Bad input says why it is not a readable HDF5 file.
Id open_to_read(const fs::path& path);

/// The system's descriptor of a file that open_to_read() gave.
int descriptor_of(hid_t file);

/// The errno with which the file system refuses any lock on that file; 0 if it has locks.
int lock_error(const fs::path& path);

/// Access through the POSIX driver to one of our own temporary files.
Id scratch_access();
Id open_to_write(const fs::path& path);

/// Link creation that makes missing groups, with UTF-8 names.
Id link_creation();

/// The bytes that come before HDF5's own; MATLAB and Julia keep a header there.
Index user_block_size(hid_t file);

/// What a path inside a file leads to.
enum class Entry { nothing, dataset, group, other, broken_link, external_link };

Entry kind_of(hid_t object);

/// Follows soft links, but never opens another file.
Entry find_entry(hid_t file, const std::string& path);

bool is_hard_link(hid_t file, const std::string& path);

/// The names of a group's own links, in order.
std::vector<std::string> list_members(hid_t file, const std::string& group);

Id open_object(hid_t file, const std::string& path);

/// `path`, and if it is a group, then its members.
std::vector<std::string> paths_in(hid_t file, const std::string& path);

/// Has a new group, or a new file's root, record the order in which its members are made.
void track_order(hid_t creation);
Id group_creation(bool tracked);

inline Id type_of(hid_t dataset) { return own(H5Dget_type(dataset)); }
inline Id dataspace_of(hid_t dataset) { return own(H5Dget_space(dataset)); }
inline Id creation_of(hid_t dataset) { return own(H5Dget_create_plist(dataset)); }
inline H5T_class_t element_class(hid_t dataset) { return H5Tget_class(type_of(dataset).get()); }
std::vector<hsize_t> extents_of(hid_t dataset);

/// The sides of a dataset's chunks; empty if it has none.
std::vector<hsize_t> chunk_of(hid_t dataset);

/// Whether a dataset may grow, as one with an unlimited dimension of netCDF does.
bool is_extendible(hid_t dataset);

}  // namespace gridgemm::detail::io
