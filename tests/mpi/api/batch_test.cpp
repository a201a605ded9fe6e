// The public calls on stacks. batch_test.cpp has the arithmetic.

#include "tests/mpi/api/fixture.hpp"
#include "tests/mpi/label.hpp"

namespace gridgemm {
namespace {

const GpuLabel stacks_label{"StacksTest"};

class StacksTest : public LibraryTest {
 protected:
  /// With the pages one below another.
  Stack stack(const Dense& values, Index pages = 1) {
    Layout layout = any_layout();
    layout.order = Order::row_major;
    return {random.coin() ? on_host(values, layout) : owned(values, layout), pages};
  }
};

INSTANTIATE_TEST_SUITE_P(Ranks, StacksTest, testing::Bool());

TEST_P(StacksTest, WeighMaskAndReduce) {
  for (int trial = 0; trial < 6; ++trial) {
    const Stack errors = stack({{0, 0}, {0, 0}}, 2);
    const Outcome outcome = gemm(Batch{.a = stack({{1, 2}, {NAN, NAN}, {3, 4}}),
                                       .b = stack({{1, 0}, {NAN, NAN}, {1, 2}, {1, -1}}, 2),
                                       .result = errors,
                                       .beta = -1,
                                       .c = stack({{1}, {NAN}, {2}}),
                                       .inner = stack({{2, 0}, {1, 1}}, 2),
                                       .rows = std::vector<Index>{0, 2},
                                       .reduce = Reduction::sumsq});
    EXPECT_TRUE(outcome.verdict->ok);
    EXPECT_EQ(outcome.pages, 2);
    EXPECT_EQ(values_of(errors.matrix), (Dense{{1 + 16, 1 + 4}, {4 + 25, 1 + 0}}));
  }
}

TEST_P(StacksTest, TransposeEachPageAndAddInPlace) {
  for (int trial = 0; trial < 6; ++trial) {
    const Stack x = stack({{1, 2}, {3, 4}, {0, 1}, {2, 0}}, 2);
    const Stack c = stack({{1}, {1}, {10}, {20}}, 2);
    gemm(Batch{.a = {x.matrix.with(Op::t), 2}, .b = stack({{1}, {2}, {3}, {4}}, 2), .result = c, .beta = 2});
    EXPECT_EQ(values_of(c.matrix), (Dense{{9}, {12}, {28}, {43}}));
  }
}

TEST_P(StacksTest, MultiplyAGroupOfDifferentSizes) {
  std::vector<Batch> group;
  std::vector<Dense> expected;
  for (Index size = 1; size < 12; ++size) {
    const Dense a = integers(size, 13 - size);
    const Dense b = integers(13 - size, 3);
    const Index pages = size % 3 == 0 ? 3 : 1;
    group.push_back({stack(a, pages), stack(b), stack(integers(size, 3), pages)});
    expected.push_back(times(a, b));
  }
  const std::vector<Outcome> outcomes = gemm(group);
  for (std::size_t i = 0; i < group.size(); ++i) {
    EXPECT_TRUE(outcomes.at(i).verdict->ok);
    EXPECT_EQ(values_of(group[i].result.matrix), expected[i]);
  }
}

TEST_P(StacksTest, RefuseWhatDoesNotFitAndChangeNothing) {
  const Dense before = integers(6, 4);
  const Batch good{stack(integers(6, 4), 2), stack(integers(8, 4), 2), stack(before, 2)};
  const auto with = [&](const std::function<void(Batch&)>& change) {
    Batch batch = good;
    change(batch);
    return refusal([&] { gemm(std::vector{good, batch}); });
  };
  EXPECT_THAT(with([&](Batch& x) { x.b = stack(integers(12, 4), 3); }),
              HasSubstr("member 1: the shapes do not fit: a is 2 pages of 3x4, and b is 3 pages of 4x4"));
  EXPECT_THAT(with([](Batch& x) { x.a.pages = 4; }), HasSubstr("do not make 4 pages"));
  EXPECT_THAT(with([](Batch& x) { x.b.reset(); }), HasSubstr("only with `inner`"));
  EXPECT_THAT(with([&](Batch& x) { x.inner = stack(integers(1, 5)); }), HasSubstr("inner is 1 page of 1x5"));
  EXPECT_THAT(with([](Batch& x) { x.a = x.result; }), HasSubstr("overlaps a"));
  for (const std::vector<Index>& rows : {std::vector<Index>{1, 1}, {-1}, {0, 3}})
    EXPECT_THAT(with([&](Batch& x) { x.rows = rows; }), HasSubstr("must increase"));
  EXPECT_EQ(values_of(good.result.matrix), before);
}

}  // namespace
}  // namespace gridgemm
