#include "driver/level3/subproducts.hpp"

#include "check/freivalds.hpp"
#include "driver/batches.hpp"
#include "driver/copy.hpp"
#include "driver/driver.hpp"
#include "driver/job.hpp"
#include "driver/plan_cache.hpp"

namespace gridgemm::detail {
namespace {

constexpr Index smallest_side = 32;  ///< that is worth halving

}  // namespace

Subproducts::Subproducts(Context& its_context, const Choices& its_choices, bool checks, Type type)
    : context(its_context), choices(its_choices), check(checks), type_(type) {
  context.update_caps();
  if (context.kept_bytes() > context.spare_memory() / 16) {
    context.keep(std::nullopt);
    context.update_caps();
  }
  room_ = context.spare_memory() / 2;
}

bool Subproducts::has_room(int count, const Distribution& like) const {
  return choices.math == Math::reproducible ||
         like.rows.extent * like.cols.extent <= smallest_side * smallest_side ||
         count * like.largest_share() * size_of(type_) <= room_;
}

Matrix Subproducts::temporary(const Distribution& layout, Order order) {
  const Operand on_devices{layout, Residence::device, order};
  const Index bytes = layout.largest_share() * size_of(type_);
  if (bytes <= room_) {
    try {
      std::optional<Matrix> matrix = context.take_kept();
      if (!matrix || matrix->operand() != on_devices || matrix->type() != type_) {
        matrix.reset();
        matrix = context.allocate(on_devices, type_);
      }
      if (!to_keep_ && bytes <= room_ / 8) to_keep_ = matrix;
      return *matrix;
    } catch (const Error& error) {
      if (!lacks_memory(error)) throw;
    }
  }
  return context.allocate({layout, Residence::host, order}, type_);
}

Team& Subproducts::team(Index scratch_bytes) {
  context.with_room([&] {
    context.reserve_staging();
    context.team().reserve(context.team().chunk(), scratch_bytes);
  });
  return context.team();
}

Slack Subproducts::multiply(const Product& product, bool checked, bool gram) {
  return multiply_in_pieces(product, checked, gram, false);
}

void Subproducts::update(const Product& product) { multiply_in_pieces(product, check, false, true); }

// The driver may copy an operand into another layout, and the check copies the old C.
Slack Subproducts::multiply_in_pieces(const Product& product, bool checked, bool gram, bool callers) {
  const Index m = product.c.rows();
  const Index n = product.c.cols();
  const Index k = product.a.cols();
  try {
    const Slack slack = multiply_whole(product, checked, gram);
    written_ = written_ || callers;
    return slack;
  } catch (const Error& error) {
    if (!lacks_memory(error) || choices.math == Math::reproducible || std::max({m, n, k}) <= smallest_side)
      throw;
  }

  const bool along_k = k >= std::max(m, n);
  const Axis& axis = along_k  ? product.a.layout().cols
                     : m >= n ? product.c.layout().rows
                              : product.c.layout().cols;
  const auto piece = [&](const Runs& lines) {
    const Runs rows = !along_k && m >= n ? lines : Runs::range(0, m);
    const Runs cols = !along_k && m < n ? lines : Runs::range(0, n);
    const Runs terms = along_k ? lines : Runs::range(0, k);
    Product part{product.alpha,
                 product.a.sub(rows, terms),
                 product.b.sub(terms, cols),
                 1,
                 {},
                 product.c.sub(rows, cols)};
    if (terms.start == 0) part.beta = product.beta;
    if (terms.start == 0 && product.beta != 0.0 && !product.adds_to_c())
      part.old_c = product.old_c.sub(rows, cols);
    return multiply_in_pieces(part, checked, gram && along_k, callers);
  };
  const auto [first, second] = halves_of(axis);
  const Slack of_first = piece(first);
  return combined(of_first, piece(second), along_k);
}

Slack Subproducts::multiply_whole(const Product& product, bool checked, bool gram) {
  std::optional<Driver> driver;
  const Multiplier* planned = nullptr;
  context.with_room(
      [&] {
        const auto [multiplier, for_old_c] = context.plans().plan(product, choices, checked, gram);
        planned = &multiplier;
        driver.emplace(context, multiplier, checked, for_old_c).start(product);
      },
      [&] {
        driver.reset();
        context.release();
      });
  const Outcome part = driver->finish();  // NOLINT(bugprone-unchecked-optional-access)
  count(part, flops(part.shape, type_));
  if (part.verdict) require(*part.verdict);
  return planned->slack();
}

// The part with the most work gives the plan that is reported.
void Subproducts::count(const Outcome& part, double operations) {
  const double all = operations_ + operations;
  if (outcome_.algorithm.empty()) {
    outcome_ = part;
  } else if (operations > operations_) {
    merge_outcomes(outcome_, std::exchange(outcome_, part), operations_ / all);
  } else {
    merge_outcomes(outcome_, part, operations / std::max(all, 1.0));
  }
  operations_ = all;
}

void Subproducts::require(const Verdict& verdict) {
  require_ok(verdict);
  keep_worse(verdict_, verdict);
}

void Subproducts::commit(const Matrix& from, const Matrix& to) {
  context.with_room([&] { move_matrix(context, from, to, check); });
  written_ = true;
}

Error Subproducts::as_it_stands(const Error& error) const { return written_ ? after_writing(error) : error; }

Outcome Subproducts::outcome(const Shape& shape) {
  if (to_keep_) context.keep(to_keep_);
  Outcome whole = outcome_;
  whole.shape = shape;
  whole.type = type_;
  whole.gram = false;
  whole.verdict = check ? std::optional(verdict_) : std::nullopt;
  measure_peaks(context.team(), whole);
  return whole;
}

Slack combined(const Slack& x, const Slack& y, bool in_one_sum) {
  return {std::max(x.bits, y.bits), std::max(x.normwise, y.normwise),
          in_one_sum ? x.depth + y.depth : std::max(x.depth, y.depth)};
}

std::array<Runs, 2> halves_of(const Axis& axis) {
  const Index half = axis.extent / 2;
  const Index cycle = axis.procs > 1 ? axis.tile * axis.procs : 256;
  const Index step = cycle <= half ? cycle : smallest_side <= half ? smallest_side : 1;
  const Index cut = round_up(half - step / 2, step);
  return {Runs::range(0, cut), Runs::range(cut, axis.extent - cut)};
}

}  // namespace gridgemm::detail
