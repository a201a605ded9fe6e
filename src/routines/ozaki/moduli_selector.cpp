#include "routines/ozaki/moduli_selector.hpp"

#include <cmath>

#include "kernels/residue/magnitudes.hpp"
#include "routines/gemm/run.hpp"

namespace gridgemm::detail {
namespace {

using kernels::BlockNeeds;
using kernels::Line;
using kernels::log_steps;

static_assert(block_record_bytes == sizeof(BlockNeeds) && ModuliBlocks::most <= 256);

kernels::EntryRules rules_for(const Scales& scales, ModuliSelector::Fallback fallback) {
  kernels::EntryRules rules{std::uint32_t(scales.blocks().shape.k), precision(scales.type()) * log_steps,
                            is_complex(scales.type()),
                            std::uint32_t(residue_depth(scales.type(), scales.blocks().shape.k))};
  if (fallback) {
    rules.ceiling = (is_double(scales.type()) ? 1022 : 126) * log_steps -
                    kernels::log_above(std::max(std::abs(*fallback), 1.0));
  }
  return rules;
}

/// Whether some entries are for the native product, however many moduli there are.
bool some_need_native(const Scales& scales, const kernels::EntryRules& rules) {
  return rules.ceiling != kernels::unbounded &&
         (!scales.finite() || scales.a().worst.size + scales.b().worst.size > rules.ceiling);
}

bool sparse_together(const Line& a, const Line& b, std::uint32_t k) {
  return 2 * Index{kernels::fewest_terms(a, b, k)} < std::min(a.nonzeros, b.nonzeros);
}

}  // namespace

ModuliSelector::ModuliSelector(const Scales& scales, const NativeError& native, Fallback fallback)
    : scales_(scales), rules_(rules_for(scales, fallback)), native_(native) {
  // Only the whole of k can show that an entry has no terms.
  if (!fallback || sparse_together(scales.a().worst, scales.b().worst, rules_.k))
    native_.looseness_of_quarter.reset();
  if (const auto needs = needs_by_norms()) needs_.assign(scales.blocks().count(), *needs);
}

std::optional<int> ModuliSelector::exact_moduli(const Scales& scales, Fallback fallback) {
  if (some_need_native(scales, rules_for(scales, fallback))) return std::nullopt;
  for (int moduli = 1; moduli <= most_moduli(scales.type()); ++moduli) {
    if (scales.limit(moduli) >= std::max(scales.a().worst.exact, scales.b().worst.exact)) return moduli;
  }
  return std::nullopt;
}

// The magnitudes of two lines are vectors at small angles to the vector of ones, so the angle between them is
// at most the sum of those. The cosine of each is the line's 1-norm over sqrt(k) times its 2-norm.
std::optional<ModuliSelector::Needs> ModuliSelector::needs_by_norms() const {
  if (some_need_native(scales_, rules_) || native_.spread == 0) return std::nullopt;
  const auto cosine = [&](const LineStatistics& statistics) {
    return std::sqrt(
        std::min(statistics.least_sum_squared / (double(rules_.k) * (rules_.complex ? 2 : 1)), 1.0));
  };
  const double x = cosine(scales_.a());
  const double y = cosine(scales_.b());
  const double size = 0.999 * x * y - std::sqrt((1 - x * x) * (1 - y * y));
  // The sample can stand for all entries only if none is far smaller than the others.
  if (size < 0.125) return std::nullopt;

  Line a = scales_.a().worst;
  Line b = scales_.b().worst;
  const std::uint32_t terms = kernels::fewest_terms(a, b, rules_.k);
  a.nonzeros = b.nonzeros = rules_.k;
  const int limit = kernels::limit_needed(a, b, rules_, terms, kernels::log_below(size));
  // The worst of all lines may be far worse than any pair of them.
  if (limit > scales_.limit(usual_moduli(scales_.type()) + 1)) return std::nullopt;
  return Needs{limit, native_.spread};
}

std::optional<ModuliSelector::Magnitudes> ModuliSelector::wanted() const {
  if (std::ssize(needs_) == scales_.blocks().count()) return std::nullopt;
  const bool count = sparse_together(scales_.a().worst, scales_.b().worst, rules_.k);
  return Magnitudes{{.method = Method::magnitudes, .counts_terms = count},
                    native_.looseness_of_quarter ? rules_.k / 4 : rules_.k};
}

Index ModuliSelector::measure(Team& team, const Plan& plan, Product product) {
  const Scaling scaling{{&scales_.a()}, {&scales_.b()}, scales_.shifts(), {}, rules_};
  product.scaling = &scaling;
  const Index received = execute(team, plan, product);

  const Index count = scales_.blocks().count();
  std::vector<BlockNeeds> all(count);
  std::vector<BlockNeeds> own(count);
  for (Worker& worker : team.workers()) {
    if (worker.number() >= plan.grid.size()) break;
    team.run([&] {
      worker.device().copy_bytes(Queue::store, worker.scratch() + Geometry(plan).records_offset(),
                                 reinterpret_cast<std::byte*>(own.data()), count * block_record_bytes);
    });
    for (Index block = 0; block < count; ++block) all[block].merge(own[block]);
  }
  team.comm().merge(std::span(all));
  const double looseness = native_.looseness_of_quarter.value_or(native_.looseness);
  needs_.resize(count);
  for (Index block = 0; block < count; ++block)
    needs_[block] = {all[block].limit, all[block].spreads() / (entries_in(block) * looseness)};
  return received;
}

double ModuliSelector::entries_in(Index block) const {
  const ModuliBlocks& blocks = scales_.blocks();
  const auto [row, col] = std::div(int(block), int(blocks.across));
  return double(std::min(blocks.height, blocks.shape.m - row * blocks.height) *
                std::min(blocks.width, blocks.shape.n - col * blocks.width));
}

// Rounding errors are spread evenly over a step, so their mean square is a twelfth of its square.
std::vector<std::uint8_t> ModuliSelector::unserved(int moduli) const {
  const Scaling scaling = scales_.scaling(moduli);
  const auto steps = [](const Scaling::Side& side) {
    std::vector<double> squares;
    for (const LineStatistics::Band& band : side.statistics->bands)
      squares.push_back(mean_square_step(band, side.window.limit));
    return squares;
  };
  const std::vector<double> of_rows = steps(scaling.a);
  const std::vector<double> of_cols = steps(scaling.b);

  // A block may err by more than is allowed if the others make up for it.
  std::vector<std::uint8_t> result(needs_.size());
  for (const double leeway : {4, 1}) {
    double excess = 0;
    for (Index block = 0; const double of_row : of_rows) {
      for (const double of_col : of_cols) {
        const double squares = of_row * native_.coherence_of_a + of_col * native_.coherence_of_b;
        const double error = squares / 12 * needs_[block].spread;
        const bool served =
            needs_[block].limit <= scaling.b.window.limit && error <= leeway * native_.allowed;
        excess += served ? (error - native_.allowed) * entries_in(block) : 0;
        result[block++] = served ? 0 : 1;
      }
    }
    if (excess <= 0) break;
  }
  return result;
}

}  // namespace gridgemm::detail
