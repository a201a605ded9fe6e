#include "api/arguments.hpp"
#include "core/shape_rules.hpp"
#include "driver/combine.hpp"
#include "routines/gemm/limits.hpp"

namespace gridgemm {

using detail::Inside;

namespace {

/// alpha * a, plus beta * b if there is a b.
struct Combination {
  Scalar alpha;
  const Matrix& a;
  Scalar beta = 0;
  const Matrix* b = nullptr;

  [[nodiscard]] std::string describe() const {
    const std::string first = fmt::format("{} * {}", detail::to_string(alpha), detail::describe(a));
    return b == nullptr ? first
                        : fmt::format("{} + {} * {}", first, detail::to_string(beta), detail::describe(*b));
  }

  [[nodiscard]] Type type() const {
    return detail::product_type(b == nullptr ? a.type() : detail::common_type(a.type(), b->type()), alpha,
                                beta);
  }

  /// For a result of that type, with the context and the shape of `like`.
  void validate(const Matrix& like, Type result) const {
    for (const Matrix* operand : {&a, b}) {
      if (operand == nullptr) continue;
      if (&Inside::context_of(*operand) != &Inside::context_of(like))
        throw detail::bad_input("the matrices belong to different contexts");
      detail::require_shape("an operand", *operand, like.rows(), like.cols());
    }
    if (detail::is_complex(type()) && !detail::is_complex(result))
      throw detail::bad_input("a matrix in {} cannot hold complex values", detail::name(result));
    detail::validate_scalars(alpha, beta, result);
  }

  void run(const Matrix& to) const {
    std::vector<detail::ScaledMatrix> terms{{alpha, Inside::of(a)}};
    if (b != nullptr) terms.push_back({beta, Inside::of(*b)});
    detail::Context& inside = Inside::context_of(to);
    inside.requests().wait_until_idle();
    inside.with_room([&] { combine(inside, terms, Inside::of(to)); });
  }
};

void assign_to(const Matrix& to, const Combination& sum) {
  detail::Context& inside = Inside::context_of(to);
  inside.call([&] {
    inside.agree([&] { return detail::describe(to) + " = " + sum.describe(); },
                 [&] { sum.validate(to, to.type()); });
    sum.run(to);
  });
}

Matrix evaluate(const Combination& sum, std::optional<Type> type = {}) {
  detail::Context& inside = Inside::context_of(sum.a);
  return inside.call([&] {
    inside.agree(
        [&] {
          return fmt::format("a new matrix{} = {}", type ? fmt::format(" in {}", detail::name(*type)) : "",
                             sum.describe());
        },
        [&] {
          if (!type) type = sum.type();
          sum.validate(sum.a, *type);
        });
    Matrix result = detail::new_matrix(sum.a.context(), sum.a.rows(), sum.a.cols(), *type, sum.a.layout());
    sum.run(result);
    return result;
  });
}

}  // namespace

Matrix add(Scalar alpha, const Matrix& a, Scalar beta, const Matrix& b) {
  return evaluate({alpha, a, beta, &b});
}
Matrix scale(Scalar alpha, const Matrix& a) { return evaluate({alpha, a}); }

void add(Scalar alpha, const Matrix& a, Scalar beta, const Matrix& b, const Matrix& c) {
  assign_to(c, {alpha, a, beta, &b});
}
void scale(Scalar alpha, const Matrix& a, const Matrix& c) { assign_to(c, {alpha, a}); }

Matrix Matrix::copy() const { return evaluate({1, *this}); }
Matrix Matrix::astype(Type type) const { return evaluate({1, *this}, type); }
void Matrix::assign(const Matrix& from) const { assign_to(*this, {1, from}); }

void Matrix::fill(Scalar value) const {
  detail::Context& inside = Inside::context_of(*this);
  inside.call([&] {
    inside.agree([&] { return detail::describe(*this) + " = " + detail::to_string(value); },
                 [&] {
                   if (value.imag() != 0 && !detail::is_complex(type()))
                     throw detail::bad_input("a matrix in {} cannot hold complex values",
                                             detail::name(type()));
                 });
    inside.requests().wait_until_idle();
    inside.with_room([&] { fill_matrix(inside, *matrix_, value); });
  });
}

}  // namespace gridgemm
