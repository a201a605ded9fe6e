#include "backend/cpu/blas_vendor.hpp"

#include <gtest/gtest.h>

namespace gridgemm::detail {
namespace {

TEST(BlasVendorTest, AJobGetsItsThreadsAndTheCallerItsOwnBack) {
  const int own = blas_threads();
  if (own == 1) GTEST_SKIP() << blas_version() << " has one thread here";
  int during = 0;
  with_blas_threads(1, [&] { during = blas_threads(); });
  EXPECT_EQ(during, 1);
  EXPECT_EQ(blas_threads(), own);
}

TEST(BlasVendorTest, HasANameThatFitsALineOfAReport) {
  const std::string name = blas_version();
  ASSERT_FALSE(name.empty());
  EXPECT_NE(name.back(), ' ');
  EXPECT_EQ(name.find('\n'), std::string::npos);
}

}  // namespace
}  // namespace gridgemm::detail
