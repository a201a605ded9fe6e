#include "api/arguments.hpp"
#include "routines/algebra/sums.hpp"
#include "runtime/diagonal.hpp"

namespace gridgemm {

using detail::Inside;

namespace {

/// reduction(team, matrix), once the ranks agree on the call and the matrix is at rest.
auto reduce(const std::string& call, const Matrix& matrix, const auto& reduction) {
  detail::Context& inside = Inside::context_of(matrix);
  return inside.call([&] {
    inside.agree([&] { return fmt::format("{} of {}", call, detail::describe(matrix)); }, [] {});
    inside.requests().wait_until_idle();
    inside.with_room([&] { inside.reserve_staging(); });
    return reduction(inside.team(), Inside::of(matrix));
  });
}

}  // namespace

std::vector<Scalar> Matrix::diagonal() const { return reduce("the diagonal", *this, detail::diagonal_of); }
Scalar Matrix::trace() const { return detail::sum_of(diagonal()); }

Scalar Matrix::sum() const {
  return reduce("the sum", *this,
                [](detail::Team& team, const detail::Matrix& matrix) { return sum_of(team, matrix); });
}

std::vector<Scalar> Matrix::row_sums() const { return reduce("the row sums", *this, detail::row_sums_of); }
std::vector<Scalar> Matrix::column_sums() const { return with(Op::t).row_sums(); }

double Matrix::norm(Norm which) const {
  if (which == Norm::frobenius) return reduce("the Frobenius norm", *this, detail::frobenius_norm);
  return reduce("the infinity norm", with(which == Norm::one ? Op::t : Op::n), detail::infinity_norm);
}

}  // namespace gridgemm
