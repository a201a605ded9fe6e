#include "io/commit/striping.hpp"

#include <gtest/gtest.h>
#include <mpi.h>
#include <unistd.h>

#include <array>

namespace {
std::string last_stripes;
}

// There is no Lustre to ask, so this listens to what MPI-IO is told.
// NOLINTNEXTLINE(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_File_open(MPI_Comm comm, const char* name, int mode, MPI_Info hints, MPI_File* file) {
  std::array<char, 32> value{};
  int found = 0;
  if (hints != MPI_INFO_NULL) MPI_Info_get(hints, "striping_factor", value.size() - 1, value.data(), &found);
  last_stripes = value.data();
  return PMPI_File_open(comm, name, mode, hints, file);
}

namespace gridgemm::detail::io {
namespace {

TEST(Striping, ALargeFileAsksForATargetForEachGibibyteUpToALimit) {
  const auto file = std::filesystem::temp_directory_path() / ("striped-" + std::to_string(getpid()));
  create_striped(file, 100 * MiB);
  EXPECT_FALSE(std::filesystem::exists(file));
  for (const auto& [bytes, stripes] : {std::pair{5 * GiB, "5"}, {900 * GiB, "32"}}) {
    create_striped(file, bytes);
    EXPECT_EQ(last_stripes, stripes);
    EXPECT_TRUE(std::filesystem::remove(file));
  }
}

}  // namespace
}  // namespace gridgemm::detail::io
