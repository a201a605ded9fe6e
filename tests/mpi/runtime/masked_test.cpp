#include <gtest/gtest.h>

#include "driver/copy.hpp"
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

}  // namespace
}  // namespace gridgemm::detail
