#include "driver/level3/level3.hpp"

#include "api/arguments.hpp"
#include "routines/gemm/limits.hpp"

namespace gridgemm {
namespace {

using detail::Inside;
using detail::Level3;

/// The call's arguments but for its matrices.
struct Form {
  Level3 routine;
  Triangle triangle;
  Scalar alpha;
  Scalar beta = 0;
  Side side = Side::left;
  Diagonal diagonal = Diagonal::non_unit;
};

void require_fit(const Form& form, const Matrix& a, const Matrix* b, const Matrix& c) {
  const bool update = detail::is_rank_update(form.routine);
  const Index side = form.side == Side::left ? c.rows() : c.cols();
  if (update) detail::require_shape("c", c, c.rows(), c.rows());
  detail::require_alike("a", a, c);
  detail::require_shape("a", a, side, update ? a.cols() : side);
  detail::require_writable("a", c, a);
  if (b == nullptr) return;
  detail::require_alike("b", *b, c);
  detail::require_shape("b", *b, c.rows(), update ? a.cols() : c.cols());
  detail::require_writable("b", c, *b);
}

/// `c` is the result.
Outcome run_form(const Form& form, const Matrix& a, const Matrix* b, const Matrix& c,
                 const GemmOptions& options) {
  using detail::describe;
  detail::Context& inside = Inside::context_of(c);
  return inside.call([&] {
    const Choices choices = detail::choices_of(options);
    const auto arguments = [&] {
      return fmt::format("{}{}({}, {}, {}, {}, {}, {}, {}, {}, {})", options.check ? "" : "unchecked ",
                         detail::name(form.routine), detail::name(form.side), detail::name(form.triangle),
                         detail::name(form.diagonal), detail::to_string(form.alpha), describe(a),
                         b != nullptr ? describe(*b) : "-", detail::to_string(form.beta), describe(c),
                         describe(choices));
    };
    inside.agree(arguments, [&] {
      require_fit(form, a, b, c);
      detail::validate_scalars(form.alpha, form.beta, c.type());
      detail::validate_math(choices, {c.rows(), c.cols(), a.cols()}, c.type());
    });
    return run_level3(inside,
                      {form.routine, form.side, form.triangle, form.diagonal, form.alpha, Inside::of(a),
                       Inside::of(b != nullptr ? *b : c), form.beta, Inside::of(c)},
                      choices, options.check);
  });
}

}  // namespace

Outcome syrk(Triangle triangle, Scalar alpha, const Matrix& a, Scalar beta, const Matrix& c,
             const GemmOptions& options) {
  return run_form({Level3::syrk, triangle, alpha, beta}, a, nullptr, c, options);
}

Outcome herk(Triangle triangle, double alpha, const Matrix& a, double beta, const Matrix& c,
             const GemmOptions& options) {
  return run_form({Level3::herk, triangle, alpha, beta}, a, nullptr, c, options);
}

Outcome syr2k(Triangle triangle, Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& c,
              const GemmOptions& options) {
  return run_form({Level3::syr2k, triangle, alpha, beta}, a, &b, c, options);
}

Outcome her2k(Triangle triangle, Scalar alpha, const Matrix& a, const Matrix& b, double beta, const Matrix& c,
              const GemmOptions& options) {
  return run_form({Level3::her2k, triangle, alpha, beta}, a, &b, c, options);
}

Outcome symm(Side side, Triangle triangle, Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta,
             const Matrix& c, const GemmOptions& options) {
  return run_form({Level3::symm, triangle, alpha, beta, side}, a, &b, c, options);
}

Outcome hemm(Side side, Triangle triangle, Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta,
             const Matrix& c, const GemmOptions& options) {
  return run_form({Level3::hemm, triangle, alpha, beta, side}, a, &b, c, options);
}

Outcome trmm(Side side, Triangle triangle, Diagonal diagonal, Scalar alpha, const Matrix& a, const Matrix& b,
             const GemmOptions& options) {
  return run_form({Level3::trmm, triangle, alpha, 0, side, diagonal}, a, nullptr, b, options);
}

Outcome trsm(Side side, Triangle triangle, Diagonal diagonal, Scalar alpha, const Matrix& a, const Matrix& b,
             const GemmOptions& options) {
  return run_form({Level3::trsm, triangle, alpha, 0, side, diagonal}, a, nullptr, b, options);
}

}  // namespace gridgemm
