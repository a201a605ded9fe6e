// The part of a TileLoop that checks. Each tile is checked from the user's operands to its result, whatever
// steps lay between.

#include <fmt/core.h>

#include "kernels/check/rules.hpp"
#include "routines/batched/tile_loop.hpp"

namespace gridgemm::detail {

Claim TileLoop::tile_claim() const {
  const WorkerPart& part = job_.part;
  const auto count = [&](const std::optional<Source>& source) {
    return !source ? 0 : source->pages.count == 1 ? 1 : pages();
  };
  return {{rows(), cols().count, job_.batch.b ? work().k : cols().count},
          job_.batch.type(),
          job_.batch.alpha,
          job_.batch.beta,
          {count(part.a), count(part.b), count(part.inner), count(part.c), pages()}};
}

kernels::Pages TileLoop::operand(Role role, const Runs& depth) {
  const Runs& some = job_.batch.b ? depth : cols();
  return role == Role::a       ? a(some)
         : role == Role::b     ? b(some)
         : role == Role::inner ? inner(some)
                               : c().repeated();
}

DeviceSite TileLoop::site(const Claim& claim, DeviceSite::Operands operands) const {
  const Tiling& tiling = job_.tiling;
  const DeviceSite::Means means{device(),
                                worker.marker(Queue::compute),
                                {memory(TileBuffer::check), std::size_t(tiling.bytes(TileBuffer::check))},
                                worker.endpoint().bounce.subspan(256)};
  return {job_.team, means, claim, std::move(operands), work().check_reloads ? tiling.depth : 0};
}

Slack TileLoop::own_slack() const {
  return {.depth = partial_sums().depth(job_.tiling.depth, ceil_div(work().k, job_.tiling.depth)) + 2};
}

Tolerance TileLoop::tolerance() const {
  return {job_.batch.type(), std::max<Index>(work().k, 1), job_.tiling.terms.given.value_or(own_slack())};
}

void TileLoop::start_check(const Claim& claim, DeviceSite::Operands operands) {
  const auto& given = job_.tiling.terms.given;
  Slack slack = given && job_.batch.reduce == Reduction::none ? *given : own_slack();
  if (!claim.has(Role::b)) slack = {.bits = slack.bits, .depth = 1};
  test_.emplace(test_site_.emplace(site(claim, std::move(operands))), claim).start(slack);
}

std::optional<Finding> TileLoop::finish_check() {
  if (!test_) return std::nullopt;
  Finding found = test_->finish();
  test_.reset();
  return found;
}

void TileLoop::conclude() {
  if (const auto found = finish_check()) record(*found, step().kept.start);
}

void TileLoop::check_totals(const Claim& claim, DeviceSite::Operands operands) {
  DeviceSite here = site(claim, std::move(operands));
  expected_->add(here, claim, tolerance());
}

/// The first of a rank's loops does it for them all.
void TileLoop::merge_expected_totals() {
  if (this != job_.peers.front().get()) return;
  std::vector<DeviceSite> sites;
  std::vector<std::pair<ExpectedTotals*, Site*>> all;
  sites.reserve(job_.peers.size());
  for (const auto& peer : job_.peers) {
    auto& loop = dynamic_cast<TileLoop&>(*peer);
    all.emplace_back(&*loop.expected_, &sites.emplace_back(loop.site({}, {})));
  }
  ExpectedTotals::merge(job_.team.comm(), all);
}

void TileLoop::judge_totals() {
  const Batch& batch = job_.batch;
  const Tiling::Terms& terms = job_.tiling.terms;
  const Index m = batch.shape().m;
  const bool exact_terms = !terms.given && job_.tiling.sums_first;
  const kernels::Rules rules = terms.fused ? tolerance().rules_of_sums(0, 1, m, true)
                               : batch.reduce == Reduction::sumsq
                                   ? tolerance().rules_of_squares(batch.alpha, batch.beta, m)
                                   : tolerance().rules_of_sums(batch.alpha, batch.beta, m, exact_terms);
  const Claim claim{{1, cols().count, 0}, batch.type(), 0, 0, {0, 0, 0, 0, pages()}};
  DeviceSite here = site(claim, [&](Role, const Runs&) { return result(); });
  record(expected_->judge(here, claim, rules, rules.of_size + rules.of_value), 0);
}

void TileLoop::record(const Finding& found, Index first_row) {
  Verdict verdict = found.verdict;
  if (!verdict.ok) {
    const std::string& name = job_.batch.name;
    const bool inside = first_row + cols().start > 0;
    verdict.fault = fmt::format(
        "in {}page {}{}, {}", name.empty() ? "" : name + ", ", job_.part.pages.at(step().pages)[found.page],
        inside ? fmt::format(", from row {} and column {} on", first_row, cols().start) : "", verdict.fault);
  }
  keep_worse(job_.findings.verdict, verdict);
}

}  // namespace gridgemm::detail
