#include "backend/cpu/mapped_memory.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

namespace gridgemm::detail {
namespace {

bool is_mapped(std::byte* block, Index bytes) { return msync(block, bytes, MS_ASYNC) == 0; }

TEST(MappedMemory, KeepsABlockOnlyUntilAnotherSizeIsWanted) {
  MappedMemory memory;
  std::byte* const block = memory.take(8 * MiB);
  memory.give_back(block, 8 * MiB);
  EXPECT_TRUE(is_mapped(block, 8 * MiB));
  EXPECT_EQ(memory.take(8 * MiB), block);
  memory.give_back(block, 8 * MiB);

  std::byte* const other = memory.take(MiB);
  EXPECT_FALSE(is_mapped(block, 8 * MiB));
  memory.give_back(other, MiB);
  memory.trim();
  EXPECT_FALSE(is_mapped(other, MiB));
}

}  // namespace
}  // namespace gridgemm::detail
