// A ScaLAPACK program on 8 ranks, linked to the drop-in.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <mpi.h>

#include <array>
#include <cmath>
#include <functional>
#include <set>
#include <vector>

#include "tests/scalapack/pblas.hpp"

extern "C" Pdgemm gridgemm_pdgemm;

namespace {

using Entry = std::function<double(int, int)>;  // rows and columns count from 1

/// On the first ranks; the others are outside it.
struct Grid {
  int context = 0;
  int rows = 0;
  int cols = 0;
  int row = 0;
  int col = 0;

  Grid(const char* order, int row_count, int col_count) {
    Cblacs_get(-1, 0, &context);
    Cblacs_gridinit(&context, order, row_count, col_count);
    Cblacs_gridinfo(context, &rows, &cols, &row, &col);
  }
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;
  ~Grid() {
    if (inside()) Cblacs_gridexit(context);
  }
  [[nodiscard]] bool inside() const { return row >= 0; }
};

/// Square, in blocks of 2.
struct Matrix {
  const Grid& grid;
  std::array<int, 9> descriptor;

  Matrix(const Grid& on, int n, int source_row = 0)
      : grid(on), descriptor{1, on.context, n, n, 2, 2, source_row, 0, n} {}

  [[nodiscard]] std::vector<double> local(const Entry& entry) const {
    const int n = descriptor[2];
    std::vector<double> values(std::size_t(n) * n);
    for (int j = 0, col = 0; j < n; ++j) {
      if (j / 2 % grid.cols != grid.col) continue;
      for (int i = 0, row = 0; i < n; ++i) {
        if ((i / 2 + descriptor[6]) % grid.rows == grid.row) values[col * n + row++] = entry(i + 1, j + 1);
      }
      ++col;
    }
    return values;
  }
};

/// With A(i, l) = i l and B(l, j) = l + j.
void expect_square_product(Pdgemm* gemm, const Grid& grid, int n, int source_row, const Entry& expected) {
  if (!grid.inside()) return;
  const Matrix shape(grid, n, source_row);
  const auto a = shape.local([](int i, int l) { return i * l; });
  const auto b = shape.local([](int l, int j) { return l + j; });
  auto c = shape.local([](int, int) { return -1; });
  const int first = 1;
  const double one = 1;
  const double zero = 0;
  const int* d = shape.descriptor.data();
  gemm("N", "N", &n, &n, &n, &one, a.data(), &first, &first, d, b.data(), &first, &first, d, &zero, c.data(),
       &first, &first, d);
  EXPECT_EQ(c, shape.local(expected));
}

/// `place` gives the pointer under which the call gets an array.
void expect_product_of_submatrices(Pdgemm* gemm, const std::function<double*(std::vector<double>&)>& place) {
  const Grid grid("Row", 2, 4);
  const Matrix shape(grid, 8);
  auto a = shape.local([](int i, int j) { return i + j; });
  auto b = shape.local([](int i, int j) { return i - j; });
  auto c = shape.local([](int, int) { return 1; });
  const std::array<int, 6> n{0, 1, 2, 3, 4, 5};
  const double one = 1;
  const int* d = shape.descriptor.data();
  gemm("N", "T", &n[3], &n[2], &n[4], &one, place(a), &n[1], &n[5], d, place(b), &n[4], &n[5], d, &one,
       place(c), &n[1], &n[4], d);
  constexpr std::array<std::array<double, 2>, 3> block{{{-79, -49}, {-89, -55}, {-99, -61}}};
  EXPECT_EQ(c, shape.local([&](int i, int j) {
    return i <= 3 && (j == 4 || j == 5) ? block.at(i - 1).at(j - 4) : 1;
  }));
}

TEST(DropIn, SubmatricesThatStartInsideBlocks) {
  expect_product_of_submatrices(gridgemm_pdgemm, [](std::vector<double>& values) { return values.data(); });
}

// So small a call to pdgemm_ is passed on.
TEST(DropIn, GridsOfEitherOrderOnSomeOfTheRanks) {
  for (Pdgemm* gemm : {gridgemm_pdgemm, pdgemm_}) {
    for (const char* order : {"Row", "Col"}) {
      expect_square_product(gemm, {order, 2, 3}, 6, 0, [](int i, int j) { return i * (91 + 21 * j); });
    }
    expect_square_product(gemm, {"Row", 3, 1}, 5, 1, [](int i, int j) { return i * (55 + 15 * j); });
  }
}

TEST(DropIn, AnAlphaThatIsNotFiniteGivesWhatScalapackGives) {
  const Grid grid("Row", 1, 1);
  if (!grid.inside()) return;
  const Matrix shape(grid, 1);
  const int one = 1;
  const double alpha = HUGE_VAL;
  const double a = -2;
  const double zero = 0;
  double c = 0;
  const int* d = shape.descriptor.data();
  gridgemm_pdgemm("N", "N", &one, &one, &one, &alpha, &a, &one, &one, d, &a, &one, &one, d, &zero, &c, &one,
                  &one, d);
  EXPECT_EQ(c, HUGE_VAL);
}

TEST(DropIn, TenThousandCallsOverManyGridsLeakNothing) {
  const auto work = [](int grids) {
    for (int i = 0; i < grids; ++i) {
      const Grid grid("Row", 1 + i % 2, 1);
      for (int call = 0; call < 50; ++call) {
        expect_square_product(gridgemm_pdgemm, grid, 5, 0, [](int r, int c) { return r * (55 + 15 * c); });
      }
    }
  };
  // Open MPI reuses the lowest free number, and MPICH the last one freed. A leak changes this set in both.
  const auto next_communicators = [] {
    std::array<MPI_Comm, 32> comms{};
    std::set<MPI_Fint> numbers;
    for (MPI_Comm& comm : comms) {
      MPI_Comm_dup(MPI_COMM_SELF, &comm);
      numbers.insert(MPI_Comm_c2f(comm));
    }
    for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
    return numbers;
  };
  work(20);
  const std::set<MPI_Fint> communicators = next_communicators();
  const std::size_t bytes = mallinfo2().uordblks;
  work(200);
  EXPECT_LE(mallinfo2().uordblks, bytes + 64'000);
  EXPECT_EQ(next_communicators(), communicators);
}

TEST(DropIn, ACallThatIsPassedOnMayHaveArraysInGpuMemory) {
  const char* path = std::getenv("FAKE_DRIVER");  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  ASSERT_NE(path, nullptr);
  void* const driver = dlopen(path, RTLD_NOW);
  ASSERT_NE(driver, nullptr);
  const auto as_gpu_memory =
      reinterpret_cast<double* (*)(double*, std::size_t)>(dlsym(driver, "as_gpu_memory"));
  for (const bool on_gpu : {true, false}) {
    expect_product_of_submatrices(pdgemm_, [&](std::vector<double>& values) {
      return on_gpu ? as_gpu_memory(values.data(), values.size() * sizeof(double)) : values.data();
    });
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  // A context that is alive when BLACS finalizes MPI must not crash the exit.
  const Grid* open = new Grid("Row", 2, 1);
  expect_square_product(gridgemm_pdgemm, *open, 5, 0, [](int i, int j) { return i * (55 + 15 * j); });
  Cblacs_exit(0);
  return status;
}
