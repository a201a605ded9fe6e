#include "io/placing.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "io/foreign_target.hpp"
#include "io/matlab_output.hpp"
#include "io/naming.hpp"
#include "io/scratch.hpp"

namespace gridgemm::detail::io {
namespace {

void require_only_datasets(hid_t file, const std::string& group) {
  for (const std::string& member : list_members(file, group)) {
    if (find_entry(file, member_path(group, member)) == Entry::dataset) continue;
    throw bad_input("holds {}, which is not a dataset, and only a group of datasets can be replaced", member);
  }
}

void check_destination(hid_t file, const Target& target) {
  for (const std::string& step : path_steps(target.dataset)) {
    const Entry entry = find_entry(file, step);
    if (entry == Entry::nothing) return;
    if (entry == Entry::external_link) {
      throw bad_input("{} is an external link; name the file that it leads to", step);
    }
    if (step != target.dataset) {
      if (entry != Entry::group) throw bad_input("{} exists and is not a group", step);
    } else if ((entry == Entry::group && !target.group) || entry == Entry::other) {
      throw bad_input("is a {}, and only a dataset can be replaced",
                      entry == Entry::group ? "group" : "named type");
    } else {
      if (entry == Entry::group) require_only_datasets(file, step);
      if (!target.overwrite) throw bad_input("already exists; pass --overwrite to replace it");
    }
  }
}

bool is_annotated(hid_t file, const std::string& group) {
  const auto stop = [](hid_t, const char*, const H5A_info_t*, void*) { return herr_t{1}; };
  return check(H5Aiterate_by_name(file, group.c_str(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, stop, nullptr,
                                  H5P_DEFAULT),
               "H5Aiterate_by_name") > 0 ||
         check(H5Oget_comment_by_name(file, group.c_str(), nullptr, 0, H5P_DEFAULT),
               "H5Oget_comment_by_name") > 0;
}

/// Whether the file has anything besides the dataset, or the group and its members, and the bare groups that
/// lead to it. A result for MATLAB brings a header of its own.
bool holds_more_than(hid_t file, const Target& target) {
  const std::string& dataset = target.dataset;
  if (user_block_size(file) > (target.matlab ? matlab_user_block : 0) || is_annotated(file, "/")) return true;
  const auto links = list_links(file, false);
  return links != list_links(file, true) || std::ranges::any_of(links, [&](const std::string& path) {
           return path != dataset && !path.starts_with(dataset + "/") &&
                  (!dataset.starts_with(path + "/") || is_annotated(file, path));
         });
}

/// False if a file has appeared under that name.
bool move_without_replacing(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (errno != EEXIST && link(from.c_str(), to.c_str()) == 0) return true;  // NFS has only this
  if (errno == EEXIST) return false;
  check_posix(rename(from.c_str(), to.c_str()), "rename the result");
  return true;
}

fs::path merge(const fs::path& result, const Target& target) {
  require_space(target.file.parent_path(),
                space_to_place(target, Placing::merge, Index(fs::file_size(result))));
  fs::path merged = merged_path(result);
  std::error_code error;
  fs::copy_file(target.file, merged, error);
  if (!error) fs::permissions(merged, fs::perms::owner_read | fs::perms::owner_write, error);
  if (error) throw failure("cannot copy the file: {}", error.message());
  reserve_space(merged,
                Index(fs::file_size(merged) + fs::file_size(result)));  // H5Ocopy crashes on a full disk

  const char* dataset = target.dataset.c_str();
  Id file = open_to_write(merged);
  check_destination(file.get(), target);
  // Deleting first lets the new values take the place of the old.
  if (find_entry(file.get(), target.dataset) != Entry::nothing) {
    check(H5Ldelete(file.get(), dataset, H5P_DEFAULT), "H5Ldelete");
  }
  const Id links = link_creation();
  check(H5Ocopy(open_to_read(result).get(), dataset, file.get(), dataset, H5P_DEFAULT,
                target.matlab ? H5P_DEFAULT : links.get()),
        "H5Ocopy");
  close_file(std::move(file));
  return merged;
}

void copy_permissions(const fs::path& from, int to) {
  struct stat status {};
  check_posix(stat(from.c_str(), &status), "examine the file");
  // Only root can give a file away, and only a member can give it to a group; otherwise it stays ours.
  if (fchown(to, status.st_uid, status.st_gid) != 0 && fchown(to, uid_t(-1), status.st_gid) != 0 &&
      errno != EPERM && errno != EINVAL && errno != EOPNOTSUPP) {
    check_posix(-1, "keep the file's owner");
  }
  check_posix(fchmod(to, status.st_mode & ALLPERMS), "keep the file's permissions");

  constexpr const char* acl_name = "system.posix_acl_access";
  std::vector<char> acl(64 * KiB);
  const ssize_t bytes = getxattr(from.c_str(), acl_name, acl.data(), acl.size());
  if (bytes > 0) check_posix(fsetxattr(to, acl_name, acl.data(), bytes, 0), "keep the file's access list");
}

}  // namespace

fs::path resolve_target(const fs::path& typed) {
  constexpr int most_links = 40;
  std::error_code error;
  fs::path path = fs::absolute(typed);
  for (int links = 0; fs::is_symlink(path, error); ++links) {
    if (links == most_links) throw bad_input("its symbolic links form a loop");
    path = path.parent_path() / fs::read_symlink(path);
  }
  const fs::path folder = fs::canonical(path.parent_path(), error);
  if (error && error != std::errc::no_such_file_or_directory) {
    throw bad_input("cannot reach the folder {}: {}", path.parent_path().string(), error.message());
  }
  if (error || !fs::is_directory(folder))
    throw bad_input("the folder {} does not exist", path.parent_path().string());
  return folder / path.filename();
}

Placing plan_placing(const Target& target) {
  if (target.dataset == "/")
    throw bad_input(
        "is a group, and the file's root, which cannot be replaced; name the result, as in FILE:/C");
  std::error_code error;
  const fs::file_status status = fs::status(target.file, error);
  if (status.type() == fs::file_type::not_found) return Placing::create;

  const bool empty = fs::is_regular_file(status) && fs::file_size(target.file) == 0;
  if (!empty) check_matlab_target(target);
  const Id file = empty ? Id() : open_to_read(target.file);
  // A rename would succeed regardless, and so would root, but whoever protected the file meant it.
  const auto any_write = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  if ((status.permissions() & any_write) == fs::perms::none || access(target.file.c_str(), W_OK) != 0) {
    throw bad_input("the file is read-only");
  }
  if (empty || replaces_foreign_file(file.get(), target)) return Placing::replace;
  check_destination(file.get(), target);
  return holds_more_than(file.get(), target) ? Placing::merge : Placing::replace;
}

Index space_to_place(const Target& target, Placing placing, Index bytes) {
  return placing == Placing::merge ? Index(fs::file_size(target.file)) + bytes : 0;
}

void place(const fs::path& result, const Target& target) {
  const FileVersion planned = version_of(target.file);
  const Placing placing = plan_placing(target);
  if (placing == Placing::create) {
    if (move_without_replacing(result, target.file)) return;
    throw failure("another program has just created the file");
  }

  const fs::path successor = placing == Placing::merge ? merge(result, target) : result;
  const auto descriptor = open_descriptor(successor, O_WRONLY);
  copy_permissions(target.file, descriptor.get());
  // Otherwise a power cut could keep the rename and lose the data, old and new.
  check_posix(fsync(descriptor.get()), "write the result to the disk");
  if (version_of(target.file) != planned) throw failure("another program has just changed the file");
  check_posix(rename(successor.c_str(), target.file.c_str()), "replace the file");
}

}  // namespace gridgemm::detail::io
