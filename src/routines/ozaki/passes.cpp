#include "routines/ozaki/passes.hpp"

#include <cmath>
#include <future>

#include "core/error.hpp"
#include "routines/gemm/limits.hpp"
#include "routines/gemm/run.hpp"
#include "routines/ozaki/moduli_selector.hpp"
#include "routines/syrk/stairs.hpp"
#include "routines/syrk/triangle_blocks.hpp"

namespace gridgemm::detail {
namespace {

Share all_of(const Shape& shape) { return {Runs::range(0, shape.m), Runs::range(0, shape.n)}; }

/// A number of moduli, and the blocks that it leaves to the fallback.
struct Option {
  int moduli = 0;
  Division division;
  double cost = HUGE_VAL;
};

class Chooser {
 public:
  Chooser(Team& team, Retuner& plans, const Product& product, bool gram)
      : team_(team),
        plans_(plans),
        product_(product),
        gram_(gram),
        shape_(plans.first().shape),
        type_(plans.first().type),
        k_(product.alpha == 0.0 ? 0 : shape_.k),
        a_(product.a.sub(0, 0, shape_.m, k_)),
        b_(product.b.sub(0, 0, k_, shape_.n)),
        sample_(traced([&] { return Sample(team, a_, b_); })),
        outlook_(sample_) {}

  /// With --moduli or --tolerance, whose errors are relative to the norms of the lines as they are.
  Passes normwise() {
    const Choices& choices = plans_.choices();
    statistics({});
    const Scales& scales = *result_.scales;
    const int moduli = choices.moduli ? *choices.moduli : scales.moduli_for(choices.tolerance.value_or(0));
    const auto residues = plans_(scales.arithmetic(moduli));
    if (choices.math == Math::fast && (choices.moduli || !needs_residues(choices, type_, k_))) {
      if (!scales.finite()) return native("the data holds NaN or infinity");
      if (!residues || (!choices.moduli && seconds(*residues) >= seconds(native_plan())))
        return native(
            fmt::format("{} moduli {}", moduli, residues ? "would be slower" : "do not fit in memory"));
    }
    add_main_pass(scales.arithmetic(moduli), moduli, all_of(shape_));
    return finished(
        with_option_names(choices.moduli ? "--moduli set their number" : "the fewest that keep --tolerance"));
  }

  /// Residues for the blocks in which they are as accurate as the native product, if that is quicker.
  Passes fast() {
    if (k_ == 0) return native("");
    const double native_seconds = seconds(native_plan());
    if (ruled_out(native_seconds)) return native("a sample shows that residues would be slower on this data");
    std::vector<std::int16_t> shifts = suggested_shifts();
    std::future<NativeError> native_errs = start_native_error(shifts, native_partial_sum());
    statistics(std::move(shifts), gram_ ? Scales::Pairing::gram : Scales::Pairing::lopsided);
    const std::optional<int> exact = ModuliSelector::exact_moduli(*result_.scales, product_.alpha);
    Option best{.cost = native_seconds};
    if (exact) consider(*exact, {all_of(shape_)}, best);
    if (!exact || *exact > usual_moduli(type_)) {
      ModuliSelector selector(*result_.scales, native_errs.get(), product_.alpha);
      if (measure(selector, best.cost - residue_seconds(usual_moduli(type_)))) {
        best = {.cost = native_seconds};
        for (int moduli = usual_moduli(type_); moduli <= most_moduli(type_); ++moduli) {
          Division division = moduli == exact ? Division{all_of(shape_)}
                                              : divide(result_.scales->blocks(), selector.unserved(moduli));
          const bool whole = division.fallback.empty();
          consider(moduli, std::move(division), best);
          if (whole || residue_seconds(moduli) > best.cost) break;
        }
      }
    }
    if (best.moduli == 0) {
      return native(result_.scales->finite() ? "as many moduli as this data needs would be slower"
                                             : "the data holds NaN or infinity");
    }
    add_main_pass({Method::residues, best.moduli}, best.moduli, best.division.window);
    if (best.division.fallback.empty()) return finished("the fewest that are as accurate as native");
    result_.all.push_back({fallback_plan(), {}, native_windows(best.division)});
    leave(best.division);
    return finished("the rest ran native, as it would need more");
  }

  /// One pass if any number of moduli serves all of C. Otherwise bands of exponents take the blocks that are
  /// left. Nothing here may depend on the plan or the machine.
  Passes reproducible() {
    Option best = reproducible_option(suggested_shifts());
    if (best.cost > usual_moduli(type_) + 1) {
      // The sample may have misjudged the balancing. Only one set of statistics at a time fits the memory
      // cap.
      const Shifts tried = result_.scales->shifts();
      std::vector<std::int16_t> first(tried.begin(), tried.end());
      std::vector<std::int16_t> other =
          first.empty() ? balancing_shifts(team_, a_, b_) : std::vector<std::int16_t>();
      if (other != first) {
        Option second = reproducible_option(std::move(other));
        if (second.cost < best.cost) {
          best = std::move(second);
        } else {
          statistics(std::move(first));
        }
      }
    }
    const Scales& scales = *result_.scales;
    if (best.division.window.elements() > 0 || best.division.fallback.empty())
      add_main_pass(scales.arithmetic(best.moduli), best.moduli, best.division.window);
    if (best.division.fallback.empty()) return finished("the fewest that keep the error bound");

    constexpr std::size_t most_passes = 256;
    const std::vector<Scaling> bands = scales.exponent_bands();
    if (bands.size() > most_passes) {
      throw Error(
          Status::bad_input,
          format_message(
              "--math reproducible would take {} passes to keep its error bound, and the limit is {}: "
              "{}. Give --tolerance to bound each entry's error by the norms of its row and column",
              bands.size(), most_passes, scales.widest_line()),
          true);
    }
    const Plan plan = required(scales.arithmetic(most_moduli(type_)));
    const char* part = result_.all.empty() ? "" : "the rest ";
    leave(best.division);
    for (const Scaling& band : bands)
      result_.all.push_back({plan, band, best.division.fallback, &band != bands.data()});
    result_.count = int(result_.all.size());
    return finished(fmt::format("{}in {} passes over bands of exponents, as {}", part, bands.size(),
                                scales.widest_line()));
  }

 private:
  /// Shows the work in the workers' timelines.
  template <class Work>
  std::invoke_result_t<Work> traced(const Work& work) {
    for (Worker& worker : team_.workers()) worker.timeline().open(Queue::compute, "guard");
    auto result = work();
    for (Worker& worker : team_.workers()) worker.timeline().close();
    return result;
  }

  std::vector<std::int16_t> suggested_shifts() {
    if (!outlook_.may_gain_from_balancing()) return {};
    std::vector<std::int16_t> shifts = traced([&] { return balancing_shifts(team_, a_, b_); });
    if (!outlook_.gains_from(shifts)) shifts.clear();
    return shifts;
  }

  /// On a thread of its own, so that the scans hide it.
  [[nodiscard]] std::future<NativeError> start_native_error(Shifts shifts, Index partial_sum) const {
    return std::async(std::launch::async, native_error, std::cref(sample_), sample_.by_word(shifts),
                      partial_sum);
  }

  void statistics(std::vector<std::int16_t> shifts, Scales::Pairing pairing = Scales::Pairing::alike) {
    result_.scales.reset();
    result_.scales =
        traced([&] { return std::make_unique<Scales>(team_, a_, b_, outlook_, std::move(shifts), pairing); });
  }

  /// Runs the product of magnitudes if the selector wants it. False if that does not fit, or would take too
  /// long.
  bool measure(ModuliSelector& selector, double most_seconds = HUGE_VAL) {
    const auto wanted = selector.wanted();
    if (!wanted) return true;
    const auto found = plans_(wanted->arithmetic, wanted->k);
    if (!found || found->cost.total >= most_seconds) return false;
    prepare(team_, found->plan);
    const auto working = team_.expect_on_gpus(10 + 20 * found->cost.total);
    result_.selection_bytes_received += selector.measure(team_, found->plan, product_);
    result_.selection_memory =
        std::max(result_.selection_memory, footprint(plans_.first(), Geometry(found->plan)).device);
    return true;
  }

  [[nodiscard]] double seconds(const Candidate& candidate) const {
    return seconds_of(candidate, gram_, plans_.machine()) - candidate.cost.selection;
  }

  double residue_seconds(int moduli) {
    const auto found = plans_({Method::residues, std::min(moduli, most_moduli(type_))});
    return found ? seconds(*found) : HUGE_VAL;
  }

  /// Whether the sample shows too many entries that the native product would have to take, with any moduli.
  bool ruled_out(double native_seconds) {
    constexpr double bits_per_modulus = 3.8;
    const int usual = usual_moduli(type_);
    for (int moduli = usual; moduli <= most_moduli(type_); ++moduli) {
      const double beyond = outlook_.share_beyond(3 + int(bits_per_modulus * (moduli - usual)));
      if (beyond == 0 && moduli == usual) return false;
      if (residue_seconds(usual) * moduli / usual < (1 - beyond) * native_seconds) return false;
    }
    return true;
  }

  /// A GPU adds up each step of a large block in one running sum. For all else we take the length of partial
  /// sum with which a blocked sum errs least.
  Index native_partial_sum() {
    const Geometry geometry(native_plan().plan);
    const bool on_gpu = !team_.workers().front().device().is_host();
    const Index entries = geometry.rows * geometry.cols;
    if (!on_gpu || entries < Index{1} << 22) return best_partial_sum();
    return std::clamp<Index>(geometry.width, 1, PartialSums(type_, false, entries, k_).length());
  }

  /// Where partial sums are added without error the shortest errs least, and BLAS may cut ours into vector
  /// lanes.
  [[nodiscard]] Index best_partial_sum() const {
    return adds_partial_sums_exactly(type_, k_) ? 16 : std::max<Index>(Index(std::sqrt(double(k_))), 1);
  }

  /// Those of a Gram product leave out most of what is below the diagonal.
  [[nodiscard]] std::vector<Share> native_windows(const Division& division) const {
    if (!gram_) return division.fallback;
    std::vector<Share> windows;
    for (const Share& window : division.fallback) {
      for (const Share& at : stairs_over(window, round_up(ceil_div(shape_.m, 8), 32)))
        windows.push_back(window.at(at));
    }
    return windows;
  }

  /// Replaces `best` if these moduli, with the native product for the rest, are predicted to be quicker.
  void consider(int moduli, Division division, Option& best) {
    const auto residues = plans_({Method::residues, moduli});
    if (!residues || division.window.elements() == 0) return;
    const auto part_seconds = [&](Plan plan, const Share& window) {
      plan.window = window;
      const Cost cost = predict(plan, plans_.machine());
      return cost.total - cost.selection + 4 * plans_.machine().launch;
    };
    double cost = division.window.elements() == shape_.m * shape_.n
                      ? seconds(*residues)
                      : part_seconds(residues->plan, division.window) / (gram_ ? 2 : 1);
    for (const Share& window : native_windows(division)) {
      if (cost < best.cost) cost += part_seconds(fallback_plan(), window);
    }
    if (cost < best.cost) best = {moduli, std::move(division), cost};
  }

  /// Its cost is in products of all of C with one modulus.
  Option reproducible_option(std::vector<std::int16_t> shifts) {
    std::future<NativeError> native_errs = start_native_error(shifts, best_partial_sum());
    statistics(std::move(shifts));
    const Scales& scales = *result_.scales;
    const int most = most_moduli(type_);
    const std::optional<int> exact = ModuliSelector::exact_moduli(scales, std::nullopt);
    const auto one_pass = [&](int moduli) { return Option{moduli, {all_of(shape_)}, double(moduli)}; };
    if (exact && *exact <= usual_moduli(type_)) return one_pass(*exact);

    ModuliSelector selector(scales, native_errs.get(), std::nullopt);
    if (!measure(selector)) throw short_of_memory();
    // Splitting a window's lines costs about as much as this many more rows and columns of it.
    const auto work = [](const Share& window) {
      return double(window.rows.count + 256) * double(window.cols.count + 256);
    };
    const double in_bands = double(most) * double(scales.exponent_bands().size());
    Option best{most, {{}, {all_of(shape_)}}, in_bands};
    for (int moduli = usual_moduli(type_); moduli <= most; ++moduli) {
      Division division = divide(scales.blocks(), selector.unserved(moduli));
      if (division.fallback.empty() || moduli == exact) return one_pass(moduli);
      double cost = 0;
      for (const Share& window : division.fallback) cost += in_bands * work(window) / work(all_of(shape_));
      if (moduli + cost < best.cost) best = {moduli, std::move(division), moduli + cost};
    }
    best.cost += most;  // so that any single pass is preferred
    return best;
  }

  [[nodiscard]] Error short_of_memory() const {
    return everywhere(
        out_of_memory("this data needs more memory under --math {}", name(plans_.choices().math)));
  }

  Plan required(const Arithmetic& arithmetic) {
    const auto found = plans_(arithmetic);
    if (!found) throw short_of_memory();
    return found->plan;
  }

  Candidate native_plan() {
    required({});
    return plans_({}).value_or(Candidate{});
  }

  /// Transposing whole panels does not pay for a narrow window.
  Plan fallback_plan() {
    Plan plan = required({});
    plan.repack = false;
    return plan;
  }

  void add_main_pass(const Arithmetic& arithmetic, int moduli, const Share& window) {
    result_.all.push_back({required(arithmetic), result_.scales->scaling(moduli), {window}});
  }

  /// Keeps the main pass, if there is one, out of the fallback's windows.
  void leave(const Division& division) {
    result_.skipped = division.skipped;
    if (!result_.all.empty()) result_.all.front().scaling.skipped = result_.skipped;
    result_.fallback_fraction = division.fallback_entries() / (double(shape_.m) * double(shape_.n));
  }

  Passes finished(std::string reason) {
    result_.reason = std::move(reason);
    return std::move(result_);
  }

  Passes native(std::string reason) {
    result_.all = single_pass(required({})).all;
    result_.scales.reset();
    return finished(std::move(reason));
  }

  Team& team_;
  Retuner& plans_;
  const Product& product_;
  bool gram_;
  Shape shape_;
  Type type_;
  Index k_;  ///< 0 if alpha is, as A and B are then not read
  Matrix a_;
  Matrix b_;
  Sample sample_;
  ModuliEstimate outlook_;
  Passes result_;
};

}  // namespace

Passes single_pass(const Plan& plan, std::string reason) {
  return {{{plan, {}, {all_of(plan.shape)}}}, std::move(reason)};
}

Passes choose_passes(Team& team, Retuner& plans, const Product& product, bool gram) {
  const Choices& choices = plans.choices();
  Chooser chooser(team, plans, product, gram);
  if (choices.moduli || choices.tolerance) return chooser.normwise();
  return choices.math == Math::fast ? chooser.fast() : chooser.reproducible();
}

}  // namespace gridgemm::detail
