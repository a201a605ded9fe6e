// What an error of the public C++ API says about the result, the context and the other ranks.

#include "tests/mpi/api/fixture.hpp"
#include "tests/mpi/label.hpp"

namespace gridgemm {
namespace {

const GpuLabel errors_label{"ErrorsTest"};

class ErrorsTest : public LibraryTest {
 protected:
  /// Its rows and columns span so many exponents that reproducible math refuses to multiply by it.
  Dense too_wide(Index rows, Index cols) {
    return {rows, cols, [&](Index, Index) {
              return std::ldexp(1 + 1.0 / double(random.between(3, 99)), int(random.between(-500, 500)));
            }};
  }

  [[nodiscard]] int rank() const {
    int number = 0;
    MPI_Comm_rank(comm, &number);
    return number;
  }

  [[nodiscard]] bool alone() const {
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size == 1;
  }

  const GemmOptions reproducible{.math = Math::reproducible};
};

INSTANTIATE_TEST_SUITE_P(Ranks, ErrorsTest, testing::Bool());

TEST_P(ErrorsTest, BadInputLeavesABatchsResultAsItWas) {
  for (int trial = 0; trial < 4; ++trial) {
    const Dense before = integers(12, 12);
    const Dense c = integers(12, 12);
    Batch batch{.a = {owned(too_wide(12, 12))},
                .b = Stack{owned(too_wide(12, 12))},
                .result = {trial == 0 ? owned(before) : anywhere(before)},
                .beta = 2,
                .c = Stack{any_view(c)}};
    EXPECT_THAT(refusal([&] { gemm(batch, reproducible); }), HasSubstr("passes"));
    EXPECT_EQ(values_of(batch.result.matrix), before);

    const Dense a = integers(12, 12);
    batch.a = {owned(a)};
    batch.b = Stack{owned(a)};
    EXPECT_TRUE(gemm(batch, trial % 2 == 0 ? reproducible : GemmOptions{}).verdict->ok);
    EXPECT_EQ(values_of(batch.result.matrix), reference(1, a, a, 2, c));
  }
}

TEST_P(ErrorsTest, ARefusalAfterAnotherPageOrMemberIsAFailure) {
  const auto member = [&](const Dense& a, const Dense& b, Index pages) {
    const Matrix result(context, 12, 12 * pages, type);
    return Batch{{owned(a), pages}, Stack{owned(b), pages}, {result, pages}};
  };
  const Batch good = member(integers(12, 12), integers(12, 12), 1);
  const Batch bad = member(too_wide(12, 12), too_wide(12, 12), 1);
  EXPECT_THAT(refusal([&] { gemm(std::vector{bad, good}, reproducible); }), HasSubstr("in member 0"));
  EXPECT_EQ(values_of(good.result.matrix), Dense(12, 12, [](Index, Index) { return 0.0; }));
  EXPECT_THAT(refusal(
                  [&] {
                    gemm(std::vector{good, bad}, reproducible);
                  },
                  Status::failure),
              HasSubstr("in member 1"));

  const Batch pages = member(integers(12, 24), integers(12, 24), 2);
  redistribute(bad.a.matrix, pages.a.matrix.sub(0, 12, 12, 12));
  redistribute(bad.b->matrix, pages.b->matrix.sub(0, 12, 12, 12));
  EXPECT_THAT(refusal([&] { gemm(pages, reproducible); }, Status::failure), HasSubstr("in page 1"));
  EXPECT_TRUE(gemm(good).verdict->ok);
}

TEST_P(ErrorsTest, RanksThatPassDifferentMatricesAreRefused) {
  if (alone()) GTEST_SKIP() << "it takes two ranks";
  const Layout tiny{.tile_rows = 1, .tile_cols = 1};
  const Index n = context.workers();
  const Dense before = integers(n, n);
  const Matrix c = owned(before, tiny);
  const Matrix x = owned(integers(n, n), tiny);
  const Matrix wide = owned(integers(2 * n, 2 * n), tiny);
  const std::vector<std::pair<Matrix, Matrix>> lookalikes{
      {x.with(Op::t).with(Op::t), owned(integers(n, n), tiny)},
      {on_host(before, tiny), on_host(before, tiny)},
      {wide.sub(0, 0, n, n), wide.sub(n, 0, n, n)},
      {wide.sub(0, n, n, n).with(Op::t), wide.with(Op::t).sub(0, n, n, n)}};
  for (const auto& pair : lookalikes) {
    const Matrix& mixed = rank() == 0 ? pair.first : pair.second;
    const std::vector<std::function<void()>> calls{
        [&] { gemm(1, mixed, x, 0, c); },
        [&] { gemm(1, c, c, 0, mixed); },
        [&] { (void)gemm_async(1, x, mixed, 0, c); },
        [&] { gemm(Batch{.a = {x}, .b = Stack{x}, .result = {c}, .beta = 1, .c = Stack{mixed}}); },
        [&] { (void)verify(1, x, x, 1, mixed, c); },
        [&] { redistribute(mixed, c); },
        [&] { write(mixed, "/no/such/file.h5"); }};
    for (const auto& call : calls) EXPECT_THAT(refusal(call), HasSubstr("on rank 0"));
  }
  EXPECT_EQ(values_of(c), before);

  // One view, however each rank has come to it.
  const Matrix view =
      rank() == 0 ? wide.sub(0, 1, n, n).with(Op::t) : wide.with(Op::t).sub(1, 0, n, n + 1).sub(0, 0, n, n);
  EXPECT_TRUE(gemm(1, view, x, 0, c).verdict->ok);
}

// NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move): that is what is tested
TEST_P(ErrorsTest, WhatHasBeenMovedFromIsRefused) {
  const Matrix x = owned(integers(4, 4));
  const Matrix c(context, 4, 4, type);
  Matrix matrix = x;
  Context copy = context;
  Request request = gemm_async(1, x, x, 0, c);
  const std::tuple taken{std::move(matrix), std::move(copy), std::move(request)};
  EXPECT_TRUE(std::get<Request>(taken).wait().verdict->ok);

  const auto expect_refused = [](const char* name, const std::vector<std::function<void()>>& calls) {
    for (const auto& call : calls) {
      EXPECT_THAT(call, testing::ThrowsMessage<Error>(HasSubstr(std::string(name) + " has been moved from")));
    }
  };
  expect_refused("Matrix",
                 {[&] { (void)matrix.rows(); }, [&] { (void)matrix.cols(); }, [&] { (void)matrix.type(); },
                  [&] { (void)matrix.sub(0, 0, 0, 0); }, [&] { (void)matrix.with(Op::n); },
                  [&] { (void)matrix.parts(); }, [&] { gemm(1, x, x, 0, matrix); },
                  [&] { redistribute(x, matrix); }, [&] { write(matrix, "/no/such/file.h5"); },
                  [&] {
                    gemm(std::vector{Batch{{x}, Stack{x}, {matrix}}});
                  }});
  expect_refused("Context",
                 {[&] { (void)copy.backend(); }, [&] { (void)copy.workers(); }, [&] { (void)copy.devices(); },
                  [&] { copy.release(); }, [&] { Matrix(copy, 1, 1, type); },
                  [&] { (void)read(copy, "/no/such/file.h5"); }, [&] { gemm(copy, FileProduct{}); }});
  expect_refused("Request", {[&] { request.wait(); }});

  // An operand is refused on all ranks, even if only one has lost it.
  const Matrix& operand = rank() == 0 ? matrix : x;
  const std::vector<std::function<void()>> calls{[&] { gemm(1, operand, x, 0, c); },
                                                 [&] {
                                                   gemm(Batch{{x}, Stack{operand}, {c}});
                                                 },
                                                 [&] { (void)verify(1, x, x, 1, operand, c); },
                                                 [&] { redistribute(operand, c); }};
  for (const auto& call : calls) EXPECT_THAT(refusal(call), HasSubstr("moved from"));

  matrix = x;
  EXPECT_TRUE(gemm(1, matrix, x, 0, c).verdict->ok);
}
// NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move)

}  // namespace
}  // namespace gridgemm
