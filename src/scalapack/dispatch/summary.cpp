#include "scalapack/dispatch/summary.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gridgemm::detail::scalapack {
namespace {

constexpr std::size_t shapes_shown = 5;
constexpr std::size_t reasons_shown = 12;  // they may quote sizes, so there can be any number

std::string describe(const Description& hardware) {
  const WorkerInfo& first = hardware.workers.front();
  const auto sharers = std::ranges::count(hardware.workers, first.uuid, &WorkerInfo::uuid);
  const bool on_gpus = !first.uuid.empty();
  std::string text = fmt::format("Back end: {} ({}), {} transport. Ranks: {}", hardware.backend, first.model,
                                 hardware.transport, hardware.ranks);
  if (on_gpus) text += fmt::format(", {} on a GPU", sharers);
  text += fmt::format(". Threads of a rank: {}.", first.threads);
  if (on_gpus && sharers * first.threads < 8)
    text += "\nHost arrays reach a GPU at full speed with 8 cores or more. Try mpirun --bind-to none.";
  if (!on_gpus && !hardware.notes.empty()) text += "\n" + hardware.notes.front();
  return text;
}

std::string math_of(const Outcome& outcome) {
  if (outcome.moduli > 0) return fmt::format("{}, by the Ozaki scheme", outcome.math);
  return outcome.math + (outcome.math_reason.empty() ? "" : ": " + outcome.math_reason);
}

}  // namespace

void Summary::add(const std::string& routine, const std::optional<Call>& call, const ProcessGrid& grid,
                  const Answer& answer, double seconds) {
  const bool taken = answer.why_not.empty();
  const double operations = call ? std::max(flops(call->routine, call->shape, call->type), 0.0) : 0;
  const auto count_in = [&](Total& total) {
    total = {total.calls + 1, total.seconds + seconds - answer.seconds_to_start,
             total.operations + operations};
  };
  const auto count_under = [&](Totals& totals, const std::string& name) {
    count_in(totals[totals.size() < reasons_shown || totals.contains(name) ? name : "others"]);
  };
  Calls& calls = routine.ends_with("gemm") ? of_gemm_ : of_others_;
  ++(taken ? calls.taken : calls.passed_on);
  seconds_to_start_ += answer.seconds_to_start;
  count_in(all_);
  count_in(routines_[routine + (taken ? ", taken" : ", passed on")]);
  if (!taken) count_under(reasons_, answer.why_not);
  if (answer.outcome) count_under(maths_, math_of(*answer.outcome));
  if (answer.hardware != nullptr && answer.seconds_to_start > 0) hardware_.insert(describe(*answer.hardware));

  // A shape that drops out never returns, so those that stay have all their calls.
  if (!call || operations == 0 ||
      (largest_.size() == shapes_shown && operations < largest_.rbegin()->first.first))
    return;
  const char* way = !taken ? "passed on" : answer.outcome && answer.outcome->gram ? "Gram product" : "taken";
  const auto [m, n, k] = call->shape;
  count_in(largest_[{operations, fmt::format("{} {} {} x {} x {} on {}x{}, {}", routine, call->letters, m, n,
                                             k, grid.rows, grid.cols, way)}]);
  if (largest_.size() > shapes_shown) largest_.erase(std::prev(largest_.end()));
}

std::string Summary::text(const std::string& program, double seconds) const {
  std::string text = fmt::format("gridgemm: rank 0 took {} calls of p?gemm, and passed on {}\n",
                                 of_gemm_.taken, of_gemm_.passed_on);
  if (of_others_.taken + of_others_.passed_on > 0)
    text += fmt::format("Of the rest of level 3 it took {}, and passed on {}.\n", of_others_.taken,
                        of_others_.passed_on);
  if (all_.calls == 0) {
    return text +
           fmt::format("No call of {} reached it. None does if ScaLAPACK is linked statically.\n", program);
  }
  text += fmt::format("They were {:.3f} s of the {:.3f} s of {}, and starting gridgemm {:.3f} s more.\n",
                      all_.seconds, seconds, program, seconds_to_start_);

  text += fmt::format("{:>9} {:>10} {:>11} {:>9}\n", "calls", "seconds", "operations", "GFLOP/s");
  const auto row = [&](const std::string& name, const Total& total) {
    text += fmt::format("{:9} {:10.3f} {:11.3g} {:9.1f}  {}\n", total.calls, total.seconds, total.operations,
                        total.operations / std::max(total.seconds, 1e-9) / 1e9, name);
  };
  const auto section = [&](const char* title, const Totals& totals) {
    if (!totals.empty()) text += title;
    for (const auto& [name, total] : totals) row(name, total);
  };
  section("By routine:\n", routines_);
  if (!largest_.empty()) text += "The largest shapes, m x n x k:\n";
  for (const auto& [shape, total] : largest_) row(shape.second, total);
  section("Why calls were passed on:\n", reasons_);
  section("Math:\n", maths_);
  if (hardware_.empty()) text += "Back end: none was started.\n";
  for (const std::string& line : hardware_) text += line + "\n";
  return text;
}

}  // namespace gridgemm::detail::scalapack
