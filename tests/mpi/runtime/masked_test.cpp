#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "driver/copy.hpp"
#include "driver/driver.hpp"
#include "tests/mpi/label.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel masked_label{"MaskedTest"};

TEST(MaskedTest, CopiesOneTriangleBetweenAnyLayoutsAndPlaces) {
  Random random(72);
  test_context().reserve_staging();
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const Index n = trial % 10 == 0 ? 600 : random.between(1, 40);
    const Type type = random.type();
    const Mask mask{random.pick({Triangle::upper, Triangle::lower}),
                    random.pick({OnDiagonal::stored, OnDiagonal::one, OnDiagonal::real})};
    const auto anywhere = [&](const Dense& values, bool may_be_stored = true) {
      const int rows = random.grid(test_team().size()).along_m.size;
      const auto axis = [&](int procs) { return Axis::cyclic(n, random.between(1, 9), procs); };
      const auto layout = Distribution::row_by_row(axis(rows), axis(test_team().size() / rows));
      const Residence residence = may_be_stored && random.coin()
                                      ? Residence::file
                                      : random.pick({Residence::device, Residence::host});
      return scatter(values, {layout, residence, random.order()}, type);
    };
    const Dense values(n, n, [&](Index i, Index j) {
      return rounded(mask.depth(i, j) < 0 ? nan : Scalar(double(i), double(j)), type);
    });
    const auto expected = [&](Scalar outside, bool conjugate) {
      return Dense(n, n, [&](Index i, Index j) {
        if (i != j || mask.diagonal == OnDiagonal::stored)
          return mask.depth(i, j) < 0 ? outside : conjugate ? std::conj(values(i, j)) : values(i, j);
        return Scalar(mask.diagonal == OnDiagonal::one ? 1 : values(i, j).real());
      });
    };

    const Matrix whole = anywhere(filled(n, n, 7), false);
    copy_matrix(test_context(), anywhere(values).conjugated().masked(mask.triangle, mask.diagonal), whole);
    ASSERT_EQ(gather(whole), expected(0, true));

    if (mask.diagonal == OnDiagonal::one) continue;  // no routine writes through such a mask
    const Matrix half = anywhere(filled(n, n, 7));
    const Matrix source = anywhere(values, false);
    const Matrix target = half.store() ? half.laid_out(source.layout()) : half;
    copy_matrix(test_context(), source, target.masked(mask.triangle, mask.diagonal));
    ASSERT_EQ(gather(target), expected(7, false));
  }
}

TEST(MaskedTest, ATriangleThatNeedsBalancingGoesThroughResidues) {
  const Machine usual = test_context().machine();
  Machine rates = usual;
  rates.flops.fill(1e3);
  rates.granule = 1;
  test_context().use_rates(rates);
  test_context().reserve_staging();
  Random random(73);
  constexpr Index n = 400;
  for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
    const auto graded = [&](Index l, int sign) {
      return std::ldexp(double(random.between(1, 9)), sign * int(l * 7 % 5) * 30);
    };
    const Dense t(n, n, [&](Index i, Index l) { return Mask{triangle}.depth(i, l) < 0 ? 0 : graded(l, 1); });
    const Dense b(n, 24, [&](Index l, Index /*j*/) { return graded(l, -1); });
    const Plan layouts = plan_on_all_workers({n, b.cols, n}, Type::f64);
    const Matrix masked = scatter(t, layouts.a, Type::f64).masked(triangle, OnDiagonal::stored);
    const Matrix c = scatter(filled(n, b.cols, nan), layouts.c, Type::f64);
    const Outcome outcome =
        start_product(test_context(), {1, masked, scatter(b, layouts.b, Type::f64), 0, {}, c}, {}, true)();
    EXPECT_THAT(outcome.moduli, testing::AllOf(testing::Gt(0), testing::Lt(8)));
    EXPECT_EQ(gather(c), reference(1, t, b, 0, b));
  }
  test_context().use_rates(usual);
}

}  // namespace
}  // namespace gridgemm::detail
