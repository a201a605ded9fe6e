#include "io/commit/atomic_replace.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "io/commit/amend.hpp"
#include "io/commit/carry_over.hpp"
#include "io/commit/interruption.hpp"
#include "io/commit/merge.hpp"
#include "io/commit/scratch.hpp"
#include "io/file_watch.hpp"
#include "io/formats/foreign_target.hpp"
#include "io/formats/format_detection.hpp"
#include "io/formats/marks.hpp"
#include "io/formats/matlab_output.hpp"
#include "io/naming.hpp"
#include "io/npy/header.hpp"

namespace gridgemm::detail::io {
namespace {

void require_only_datasets(hid_t file, const std::string& group) {
  for (const std::string& member : list_members(file, group)) {
    if (find_entry(file, member_path(group, member)) == Entry::dataset) continue;
    throw bad_input("holds {}, which is not a dataset, and only a group of datasets can be replaced", member);
  }
}

void require_no_dimension(hid_t file, const std::string& top) {
  for (const std::string& path : paths_in(file, top)) {
    if (find_entry(file, path) != Entry::dataset ||
        text_mark(open_object(file, path).get(), "CLASS") != "DIMENSION_SCALE") {
      continue;
    }
    throw bad_input("{} is a dimension, which the file's other datasets depend on; choose another name",
                    path);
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
      require_no_dimension(file, step);
      if (!target.overwrite) throw bad_input("already exists; pass --overwrite to replace it");
    }
  }
}

bool is_annotated(hid_t group) {
  return !attribute_names(group).empty() || check(H5Oget_comment(group, nullptr, 0)) > 0;
}

/// Whether the file has anything besides the dataset, or the group and its members, and the bare groups that
/// lead to it. A result for MATLAB brings a header of its own.
bool holds_more_than(hid_t file, const Target& target) {
  if (user_block_size(file) > (target.matlab ? matlab_user_block : 0)) return true;
  std::string group = "/";
  for (const std::string& name : path_names(target.dataset)) {
    if (is_annotated(open_object(file, group).get())) return true;
    const auto members = list_members(file, group);
    if (members.empty()) return false;
    group = member_path(group, name);
    if (members != std::vector{name} || !is_hard_link(file, group)) return true;
  }
  return !std::ranges::all_of(paths_in(file, target.dataset),
                              [&](const std::string& path) { return is_hard_link(file, path); });
}

/// Version 0.1 wrote HDF5 whatever the output's name, so its result may be replaced too, if that is all.
void check_npy_destination(const Target& target) {
  if (!is_npy_file(target.file)) {
    const bool old_result = header_of(target.file).starts_with("\x89HDF") &&
                            !holds_more_than(open_to_read(target.file).get(), {target.file, "/C"});
    if (!old_result) {
      throw bad_input(
          "the file exists and is not in the .npy format, so what it holds would be lost; remove it, or "
          "choose another name");
    }
  }
  if (!target.overwrite) throw bad_input("already exists; pass --overwrite to replace it");
}

/// False if a file has appeared under that name.
bool move_without_replacing(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (errno != EEXIST && link(from.c_str(), to.c_str()) == 0) return true;  // NFS has only this
  if (errno == EEXIST) return false;
  check_posix(rename(from.c_str(), to.c_str()), "rename the result");
  return true;
}

/// Whether the result's own file can take all that an update keeps of what it replaces.
bool can_carry_over(hid_t file, const Target& target) {
  if (target.group || find_entry(file, target.dataset) != Entry::dataset) return false;
  const Id old = open_object(file, target.dataset);
  return is_lightly_annotated(old.get()) && !is_extendible(old.get());
}

void carry_over_to(const fs::path& result, const Target& target) {
  const Id file = open_to_read(target.file);
  if (find_entry(file.get(), target.dataset) != Entry::dataset) return;  // a variable of Octave
  amend(result, false, [&](hid_t updated) {
    carry_over(open_object(file.get(), target.dataset).get(), open_object(updated, target.dataset).get());
  });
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
  if (std::ranges::count(target.dataset, '/') > most_levels)
    throw bad_input("would lie more than {} levels deep; choose a group nearer the root", most_levels);
  std::error_code error;
  const fs::file_status status = fs::status(target.file, error);
  if (status.type() == fs::file_type::not_found) return Placing::create;

  const bool empty = fs::is_regular_file(status) && fs::file_size(target.file) == 0;
  const bool hdf5 = !empty && !target.is_npy();
  if (hdf5) check_matlab_target(target);
  if (!empty && !hdf5) check_npy_destination(target);
  const Id file = hdf5 ? open_to_read(target.file) : Id();
  // A rename would succeed regardless, and so would root, but whoever protected the file meant it.
  const auto any_write = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  if ((status.permissions() & any_write) == fs::perms::none || access(target.file.c_str(), W_OK) != 0) {
    throw bad_input("the file is read-only");
  }
  if (!hdf5 || replaces_foreign_file(file.get(), target)) return Placing::replace;
  check_destination(file.get(), target);
  const bool merges =
      holds_more_than(file.get(), target) || (target.update && !can_carry_over(file.get(), target));
  return merges ? Placing::merge : Placing::replace;
}

Index space_to_place(const Target& target, Placing placing, Index bytes) {
  return placing == Placing::merge ? Index(fs::file_size(target.file)) + bytes : 0;
}

void place(const fs::path& result, const Target& target, ProgressMonitor& monitor) {
  auto allowance = monitor.expect(HUGE_VAL);  // other jobs may take any time to put their results in the file
  const Lease turn = lease_target(target.file);
  const FileVersion planned = version_of(target.file);
  allowance = monitor.expect_writing(2 * Index(fs::file_size(result)) + planned[1]);
  if (target.update) require_unchanged(*target.update, monitor);
  const Placing placing = plan_placing(target);
  if (placing == Placing::merge) merge(result, target, monitor);
  if (placing == Placing::replace && target.update && !target.is_npy()) carry_over_to(result, target);

  const fs::path successor = placing == Placing::merge ? merged_path(result) : result;
  {
    // It is closed again, as BeeGFS moves no open file between folders.
    const auto descriptor = open_descriptor(successor, O_WRONLY);
    if (placing != Placing::create) copy_permissions(target.file, descriptor.get());
    // Otherwise a power cut could keep the rename and lose the data, old and new.
    check_posix(fsync(descriptor.get()), "write the result to the disk");
  }
  land([&] {
    turn.require_held();
    if (target.folder != nullptr) target.folder->require_held();
    if (placing == Placing::create) {
      if (!move_without_replacing(successor, target.file))
        throw failure("another program has just created the file");
    } else {
      if (version_of(target.file) != planned) throw failure("another program has just changed the file");
      check_posix(rename(successor.c_str(), target.file.c_str()), "replace the file");
    }
  });
  try {
    sync_folder(target.file.parent_path());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has landed, and an error would say otherwise
  }
}

}  // namespace gridgemm::detail::io
