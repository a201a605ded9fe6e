#include "io/commit/striping.hpp"

#include <sys/xattr.h>

#include <array>
#include <cstdint>

#include "platform/communicator.hpp"

namespace gridgemm::detail::io {
namespace {

/// The start of Lustre's lov_user_md.
struct Layout {
  std::uint32_t magic = 0;
  std::array<std::uint32_t, 6> others{};
  std::uint16_t stripes = 0;
  std::array<char, 4096> rest{};
};

bool is_spread(const std::filesystem::path& folder) {
  constexpr std::uint32_t progressive = 0x0BD60BD0;
  Layout layout;
  return getxattr(folder.c_str(), "lustre.lov", &layout, sizeof layout) > 0 &&
         (layout.magic == progressive || layout.stripes > 1);
}

}  // namespace

void create_striped(const std::filesystem::path& file, Index bytes) {
  constexpr Index bytes_for_a_target = GiB;
  constexpr Index most_targets = 32;
  const Index targets = std::min(bytes / bytes_for_a_target, most_targets);
  if (targets < 2 || is_spread(file.parent_path())) return;

  MPI_Info hints = MPI_INFO_NULL;
  check_mpi(MPI_Info_create(&hints), "MPI_Info_create");
  const Handle<MPI_Info*> owned(&hints, MPI_Info_free);
  check_mpi(MPI_Info_set(hints, "striping_factor", std::to_string(targets).c_str()), "MPI_Info_set");
  check_mpi(MPI_Info_set(hints, "striping_unit", std::to_string(4 * MiB).c_str()), "MPI_Info_set");
  // If this fails, the file is made in the usual way, which tells what is wrong.
  MPI_File made = MPI_FILE_NULL;
  if (MPI_File_open(MPI_COMM_SELF, file.c_str(), MPI_MODE_CREATE | MPI_MODE_WRONLY, hints, &made) ==
      MPI_SUCCESS)
    MPI_File_close(&made);
}

}  // namespace gridgemm::detail::io
