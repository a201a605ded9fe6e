#include "driver/level3/subproducts.hpp"

#include "check/freivalds.hpp"
#include "driver/batches.hpp"
#include "driver/copy.hpp"
#include "driver/driver.hpp"
#include "driver/job.hpp"
#include "driver/plan_cache.hpp"

namespace gridgemm::detail {

Subproducts::Subproducts(Context& its_context, const Choices& its_choices, bool checks, Type type)
    : context(its_context), choices(its_choices), check(checks), type_(type) {
  context.update_caps();
  room_ = context.spare_memory() / 2;
}

bool Subproducts::has_room(int count, const Distribution& like) const {
  constexpr Index few_elements = 1024;
  return choices.math == Math::reproducible || like.rows.extent * like.cols.extent <= few_elements ||
         count * like.largest_share() * size_of(type_) <= room_;
}

Matrix Subproducts::temporary(const Distribution& layout, Order order) {
  if (layout.largest_share() * size_of(type_) <= room_) {
    try {
      return context.allocate({layout, Residence::device, order}, type_);
    } catch (const Error& error) {
      if (!error.on_all_ranks() || error.cause() != Cause::out_of_memory) throw;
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

// The check keeps a copy of the old C.
void Subproducts::update(const Product& product) {
  const auto& [alpha, a, b, beta, old_c, c, scaling] = product;
  if (!check || beta == 0.0 || has_room(1, c.layout())) {
    multiply(product, check);
    written_ = true;
    return;
  }
  if (c.rows() < c.cols()) return update({alpha, b.transposed(), a.transposed(), beta, {}, c.transposed()});
  const Index cut = halfway(c.layout().rows);
  for (const Runs& rows : {Runs::range(0, cut), Runs::range(cut, c.rows() - cut)})
    update({alpha, a.row_range(rows), b, beta, {}, c.row_range(rows)});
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
  Outcome whole = outcome_;
  whole.shape = shape;
  whole.type = type_;
  whole.gram = false;
  whole.verdict = check ? std::optional(verdict_) : std::nullopt;
  measure_peaks(context.team(), whole);
  return whole;
}

Index halfway(const Axis& axis) {
  const Index half = axis.extent / 2;
  for (const Index step : {axis.procs > 1 ? axis.tile * axis.procs : 256, Index{32}}) {
    if (step <= half) return round_up(half - step / 2, step);
  }
  return half;
}

}  // namespace gridgemm::detail
