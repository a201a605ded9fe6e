#include "io/hdf5/objects.hpp"

#include "io/naming.hpp"

namespace gridgemm::detail::io {

Id open_object(hid_t file, const std::string& path) {
  return own(H5Oopen(file, path.c_str(), H5P_DEFAULT), "H5Oopen");
}

std::vector<std::string> paths_in(hid_t file, const std::string& path) {
  std::vector paths{path};
  if (find_entry(file, path) != Entry::group) return paths;
  for (const std::string& member : list_members(file, path)) paths.push_back(member_path(path, member));
  return paths;
}

bool tracks_order(hid_t file) {
  const Id creation = own(H5Gget_create_plist(open_object(file, "/").get()), "H5Gget_create_plist");
  unsigned flags = 0;
  check(H5Pget_link_creation_order(creation.get(), &flags), "H5Pget_link_creation_order");
  return flags != 0;
}

void track_order(hid_t creation) {
  constexpr unsigned flags = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
  check(H5Pset_link_creation_order(creation, flags), "H5Pset_link_creation_order");
  check(H5Pset_attr_creation_order(creation, flags), "H5Pset_attr_creation_order");
}

Id group_creation(bool tracked) {
  Id creation = own(H5Pcreate(H5P_GROUP_CREATE), "H5Pcreate");
  if (tracked) track_order(creation.get());
  return creation;
}

}  // namespace gridgemm::detail::io
