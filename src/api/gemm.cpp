#include "api/arguments.hpp"
#include "check/product_check.hpp"

namespace gridgemm {

using detail::Inside;

namespace {

Request start(Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& c,
              const GemmOptions& options, bool after_default_streams) {
  detail::Context& inside = Inside::context_of(c);
  return inside.call([&] {
    const std::size_t workers = inside.team().workers().size();
    const Choices choices = detail::choices_of(options);
    const char* call = options.check ? "gemm" : "unchecked gemm";
    detail::Product product = detail::agreed_product(alpha, a, b, beta, c, choices, call, [&] {
      detail::require_writable("a", c, a);
      detail::require_writable("b", c, b);
      if (!options.streams.empty() && options.streams.size() != workers)
        throw detail::bad_input("there are {} streams for a rank with {} workers", options.streams.size(),
                                workers);
    });
    if (c.rows() == 0 || c.cols() == 0) {
      Outcome outcome{.shape = {c.rows(), c.cols(), a.cols()}, .type = c.type()};
      if (options.check) outcome.verdict.emplace();
      return Inside::request(c.context(),
                             std::make_shared<detail::Pending>(detail::Pending{.outcome = outcome}));
    }
    const std::vector<void*> defaults(after_default_streams ? workers : 0);
    return Inside::request(c.context(),
                           inside.requests().start(std::move(product), choices, options.check,
                                                   options.streams.empty() ? defaults : options.streams));
  });
}

}  // namespace

Request::Request(Context context, std::shared_ptr<detail::Pending> pending)
    : context_(std::move(context)), pending_(std::move(pending)) {}

Outcome Request::wait() const {
  detail::Pending& pending = Inside::of(*this);
  detail::Context& inside = Inside::of(context_);
  if (pending.completion) inside.call([&] { inside.requests().complete(pending); });
  if (pending.error) std::rethrow_exception(pending.error);
  return pending.outcome;
}

Request gemm_async(Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& c,
                   const GemmOptions& options) {
  return start(alpha, a, b, beta, c, options, true);
}

Outcome gemm(Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& c,
             const GemmOptions& options) {
  return start(alpha, a, b, beta, c, options, false).wait();
}

Matrix multiply(const Matrix& a, const Matrix& b, const GemmOptions& options) {
  Matrix c = detail::new_matrix(a.context(), a.rows(), b.cols(), a.type(), {});
  gemm(1, a, b, 0, c, options);
  return c;
}

Verdict verify(Scalar alpha, const Matrix& a, const Matrix& b, Scalar beta, const Matrix& old_c,
               const Matrix& c, Math math, std::optional<double> tolerance) {
  const Choices choices{.math = math, .tolerance = tolerance};
  detail::Context& inside = Inside::context_of(c);
  return inside.call([&] {
    detail::Product product = detail::agreed_product(alpha, a, b, beta, c, choices, "verify", [&] {
      if (beta == 0.0) return;
      detail::require_alike("old_c", old_c, c);
      detail::require_shape("old_c", old_c, c.rows(), c.cols());
    });
    if (beta != 0.0) {
      inside.agree([&] { return "verify with the old C " + detail::describe(old_c); }, [] {});
      product.old_c = Inside::of(old_c);
    }
    inside.requests().wait_until_idle();
    inside.with_room([&] { inside.reserve_staging(); });
    return check_product(inside.team(), product, detail::slack_of(choices, c.type(), a.cols()));
  });
}

}  // namespace gridgemm
