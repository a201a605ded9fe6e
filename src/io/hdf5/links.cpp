#include "io/hdf5/links.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

/// HDF5's own limit.
constexpr int most_links = 16;

std::string read_header(hid_t file, const fs::path& path) {
  if (user_block_size(file) == 0) return "";
  std::string header(128, '\0');
  if (!std::ifstream(path).read(header.data(), std::ssize(header)))
    throw bad_input("cannot read the file's header");
  return header;
}

ObjectPtr open_object(const ObjectPtr& group, const std::string& name) {
  if (std::ranges::count(group->path, '/') >= most_levels)
    throw bad_input("lies more than {} levels deep; move it to a group nearer the root", most_levels);
  const hid_t opened = H5Oopen(group->id.get(), name.c_str(), H5P_DEFAULT);
  if (opened < 0) {
    if (disk_has_failed()) throw_last_error();
    const std::string cause = last_cause();
    expect_known_format(cause);
    throw bad_input("is damaged ({}); write or copy it again", cause);
  }
  Id id = own(opened);
  const Entry kind = kind_of(id.get());
  return std::make_shared<Object>(
      Object{group->file, group, name, member_path(group->path, name), std::move(id), kind});
}

}  // namespace

std::optional<fs::path> locate_file(fs::path name, const fs::path& referrer, const char* variable,
                                    const fs::path& prefix) {
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(std::exchange(name, name.filename()));
  const char* const listed = std::getenv(variable);
  std::istringstream folders(listed != nullptr ? listed : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty()) places.push_back(folder / name);
  }
  if (!prefix.empty()) places.push_back(prefix / name);
  std::error_code error;
  places.insert(places.end(),
                {referrer.parent_path() / name, name, fs::canonical(referrer, error).parent_path() / name});
  const auto found =
      std::ranges::find_if(places, [&](const fs::path& path) { return fs::exists(path, error); });
  return found == places.end() ? std::nullopt : std::optional(*found);
}

ObjectPtr Links::root(const fs::path& path) {
  const fs::path absolute = fs::absolute(path);
  std::error_code absent;
  fs::path real_path = fs::canonical(absolute, absent);
  if (absent) real_path = absolute;
  auto file = files_[real_path].lock();
  if (!file) {
    versions_.try_emplace(absolute, version_of(absolute));
    Id id = open_to_read(absolute);
    FileWatch watch(absolute, descriptor_of(id.get()));
    file = std::make_shared<SourceFile>(SourceFile{std::move(id), absolute, real_path, "", std::move(watch)});
    file->header = read_header(file->id.get(), absolute);
    files_[real_path] = file;
  }
  Id id = own(H5Oopen(file->id.get(), "/", H5P_DEFAULT));
  return std::make_shared<Object>(Object{std::move(file), nullptr, "", "/", std::move(id)});
}

bool Links::stale() const {
  return std::ranges::any_of(versions_,
                             [](const auto& file) { return version_of(file.first) != file.second; });
}

ObjectPtr Links::child(const ObjectPtr& group, const std::string& name) {
  int links_left = most_links;
  return child(group, name, links_left);
}

// NOLINTBEGIN(misc-no-recursion): a link's target may be a link, and links_left bounds the depth
ObjectPtr Links::child(const ObjectPtr& group, const std::string& name, int& links_left) {
  const hid_t id = group->id.get();
  if (group->kind != Entry::group || check(H5Lexists(id, name.c_str(), H5P_DEFAULT)) == 0) return nullptr;
  H5L_info_t link{};
  check(H5Lget_info(id, name.c_str(), &link, H5P_DEFAULT));
  if (link.type == H5L_TYPE_HARD) return open_object(group, name);
  if (link.type != H5L_TYPE_SOFT && link.type != H5L_TYPE_EXTERNAL)
    throw bad_input("is a user-defined link; name what it leads to");
  if (links_left-- == 0) throw bad_input("leads into a cycle of links, or through more than {}", most_links);

  std::string value(link.u.val_size, '\0');
  check(H5Lget_val(id, name.c_str(), value.data(), value.size(), H5P_DEFAULT));
  const char* path = value.c_str();
  std::string target = path;
  ObjectPtr start = group;
  if (link.type == H5L_TYPE_EXTERNAL) {
    const char* file = nullptr;
    check(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, &path));
    target = fmt::format("{}:{}", file, path);
    about("is a link to " + target, [&] {
      const auto found = locate_file(file, group->file->path, "HDF5_EXT_PREFIX");
      if (!found)
        throw bad_input("no such file; put it beside this one, or name its folder in HDF5_EXT_PREFIX");
      start = root(*found);
    });
  }
  ObjectPtr object = walk(start, path, links_left);
  if (!object) throw bad_input("is a link to {}, which is missing", target);
  return object;
}

ObjectPtr Links::walk(ObjectPtr start, const std::string& path, int& links_left) {
  while (path.starts_with('/') && start->parent) start = start->parent;
  for (const std::string& name : path_names(path)) {
    if (start) start = child(start, name, links_left);
  }
  return start;
}
// NOLINTEND(misc-no-recursion)

}  // namespace gridgemm::detail::io
