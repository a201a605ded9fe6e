// A context inside a program that takes and frees memory of its own. The tests stand in for /proc/meminfo.

#include <dlfcn.h>

#include <cstdio>

#include "api/inside.hpp"
#include "tests/mpi/api/fixture.hpp"

namespace {

std::optional<gridgemm::Index> available;  ///< bytes, in place of the machine's
int readings = 0;

}  // namespace

// File streams open their files with this.
extern "C" [[gnu::visibility("default")]] FILE* fopen64(const char* filename, const char* modes) {
  if (!available || std::string_view(filename) != "/proc/meminfo")
    return reinterpret_cast<decltype(&fopen64)>(dlsym(RTLD_NEXT, "fopen64"))(filename, modes);
  ++readings;
  FILE* file = std::tmpfile();
  std::fprintf(file, "MemAvailable: %ld kB\n", *available / 1024);
  std::fflush(file);
  std::fseek(file, 0, SEEK_SET);
  return file;
}

// Or with fopen, in some builds of libstdc++. The label keeps <cstdio> from renaming it to fopen64.
extern "C" [[gnu::visibility("default")]] FILE* plain_fopen(const char* filename,
                                                            const char* modes) __asm__("fopen");
FILE* plain_fopen(const char* filename, const char* modes) { return fopen64(filename, modes); }

namespace gridgemm {
namespace {

using detail::MiB;

class FreeMemory : public LibraryTest {
 protected:
  void SetUp() override {
    if (context.backend() != BackendKind::cpu) GTEST_SKIP() << "only the host's memory can be faked";
  }
  void TearDown() override { available.reset(); }

  /// For each worker. Only rank 0 sees a shortage, and the others must follow it.
  void leave(Index bytes) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    available = (rank == 0 ? bytes : 256 * MiB) * context.workers();
  }

  /// It takes that much of each worker.
  Matrix ballast(Index bytes) {
    return {context, bytes / 8 / 1024, Index{1024} * context.workers(), type, {.grid_rows = 1}};
  }

  [[nodiscard]] Index cap() const { return detail::Inside::of(context).machine().memory; }
};

INSTANTIATE_TEST_SUITE_P(Ranks, FreeMemory, testing::Bool());

TEST_P(FreeMemory, AProductOfResiduesFitsInWhatIsFreeNow) {
  leave(256 * MiB);
  const Dense a = integers(300, 300);
  const Matrix x = owned(a);
  const Matrix y = owned(a);
  const Matrix c(context, 300, 300, type);
  const auto planned = [&] {
    context.release();
    return gemm(1, x, y, 0, c, {.math = Math::reproducible}).memory.planned;
  };
  const Index ample = planned();
  leave(ample / 2);
  EXPECT_LE(planned(), ample / 2);
  leave(256 * MiB);
  EXPECT_EQ(planned(), ample);
  EXPECT_EQ(values_of(c), times(a, a));
}

TEST_P(FreeMemory, MatricesGetWhatIsFreeNowBesidesWhatIsHeld) {
  leave(MiB);
  context = Context(comm, detail::test_options());
  leave(32 * MiB);
  const Matrix first = ballast(16 * MiB);
  const Matrix second = ballast(16 * MiB);
  leave(MiB);
  EXPECT_THAT(refusal([&] { ballast(16 * MiB); }), HasSubstr("out of memory"));
  EXPECT_GT(cap(), 32 * MiB);
  EXPECT_LT(cap(), 33 * MiB);
}

TEST_P(FreeMemory, TheUsersCapStays) {
  Options options = detail::test_options();
  options.memory = 20 * MiB + 1;
  context = Context(comm, options);
  leave(256 * MiB);
  const Matrix first = ballast(16 * MiB);
  EXPECT_THAT(refusal([&] { ballast(16 * MiB); }), HasSubstr("out of memory"));
  EXPECT_EQ(cap(), options.memory);
}

TEST_P(FreeMemory, SmallProductsWithTheirBuffersInPlaceDoNotReadIt) {
  leave(256 * MiB);
  const Matrix a = on_host(integers(40, 40), {.tile_rows = 3, .tile_cols = 5});
  const Matrix b = owned(integers(40, 40));
  const Matrix c(context, 40, 40, type);
  const Matrix stack(context, 8, 80, type);
  const Matrix results(context, 8, 80, type);
  const auto multiply = [&] {
    gemm(1, a, b, 1, c);
    gemm(Batch{.a = {stack, 10}, .b = Stack{stack, 10}, .result = {results, 10}});
  };
  context.release();
  readings = 0;
  multiply();
  multiply();
  EXPECT_GT(std::exchange(readings, 0), 0);
  multiply();
  EXPECT_EQ(readings, 0);
}

}  // namespace
}  // namespace gridgemm
