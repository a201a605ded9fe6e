#include "routines/gemm/planner/score.hpp"

#include <cmath>

#include "model/communication_bound.hpp"

namespace gridgemm::detail {
namespace {

double fewest_owned(const Axis& axis) { return double(axis.owned(axis.procs - 1).count); }

/// A rate of storage is too rough a figure to argue against leaving a few workers idle.
bool leaves_few_idle(const Plan& plan, int workers, const Machine& machine) {
  return plan.grid.size() > machine.workers_per_node && plan.grid.size() >= 0.85 * workers;
}

double elements_of(const Distribution& layout) {
  return double(layout.rows.extent) * double(layout.cols.extent);
}

/// Seconds to read A and B once if they are in the page cache. A node's link to storage is the same for one
/// rank as for all, but here each rank brings its own cores and its own link to a device.
double cached_read_seconds(const Plan& plan, int workers, const Machine& machine) {
  const bool few_idle = leaves_few_idle(plan, workers, machine);
  const int neighbours = std::min(plan.grid.size(), machine.workers_per_node);
  double seconds = 0;
  for (const Operand* operand : {&plan.a, &plan.b}) {
    const double mean = elements_of(operand->layout) / (few_idle ? workers : plan.grid.size());
    const double most = few_idle ? mean : double(operand->layout.largest_share());
    const auto element = double(size_of(plan.type));
    const double upload = element * most / machine.host.bandwidth;
    seconds += std::max({element * mean * neighbours / page_cache_bandwidth,
                         reader_seconds(element * most, plan, machine), upload}) +
               0.25 * upload;  // overlap is never perfect
  }
  return seconds;
}

}  // namespace

double traffic_surcharge(double words, double least, bool one_node) {
  constexpr double negligible = 0x1p16;
  const double ratio = std::max((words + negligible) / (least + negligible), 1.0);
  // The part of the time that we would give to stay within 1.5 times the bound.
  const double allowance = one_node ? 0.06 : 0.125;
  return 1 + 0.03 * std::log2(ratio) + allowance * std::clamp((ratio - 1.4) / 0.1, 0.0, 1.0);
}

FilePhases predict_file_phases(Plan plan, int workers, Machine machine, bool gram) {
  plan.chunk = largest_chunk;  // a small product's small chunks are no reason to spread it
  const auto element = double(size_of(plan.type));
  const int neighbours = std::min(plan.grid.size(), machine.workers_per_node);
  const int readers = leaves_few_idle(plan, workers, machine) ? workers : plan.grid.size();
  // The file system carries every byte, also those that are counted for idle workers.
  machine.file_system_bandwidth *= double(plan.grid.size()) / readers;
  FilePhases seconds;
  for (const Operand* operand : {&plan.a, &plan.b, &plan.c}) {
    const Distribution& layout = operand->layout;
    // A node's link is shared, so uneven shares even out, unless one worker has most of the node's.
    const double mean = elements_of(layout) / readers;
    const double bytes = element * std::max(mean, double(layout.largest_share()) / neighbours);
    seconds.verify += streaming_seconds(operand->residence, bytes, plan, machine);
    if (operand->residence == Residence::file || (gram && operand == &plan.b)) continue;
    (operand == &plan.c ? seconds.write : seconds.read) +=
        streaming_seconds(Residence::file, bytes, plan, machine);
  }
  return seconds;
}

Scorer::Scorer(const Plan& plan, bool from_files, int workers, const Machine& machine)
    : machine_(machine),
      least_words_(least_words(plan.shape, workers)),
      one_node_(workers <= machine.workers_per_node) {
  const auto [rows, cols, layers] = plan.grid_shape();
  Axis k = Geometry(plan).classes;
  k.procs = layers;
  const auto depth = double(k.most());
  depth_bytes_ = depth * double(size_of(plan.type));
  if (cols > 1) a_words_ = double(plan.a.layout.rows.most()) * (depth - fewest_owned(plan.a.layout.cols));
  if (rows > 1) b_words_ = double(plan.b.layout.cols.most()) * (depth - fewest_owned(plan.b.layout.rows));
  c_words_ = (layers - 1) * double(plan.c.layout.largest_share());
  const double part =
      plan.c.residence == Residence::device ? 0.5 : 1;  // a C that streams is summed in scratch
  for (const Operand* operand : {&plan.a, &plan.b, &plan.c})
    modest_scratch_ += part * double(operand->layout.largest_share() * size_of(plan.type));
  // Each collective waits for its slowest member, so more workers must bring a clear gain.
  leaning_ = 1 + 0.02 * std::log2(plan.grid.size());
  if (!from_files) return;
  const Machine used = with_active(machine, plan.grid.size());
  const auto [read, verify, write] = predict_file_phases(plan, workers, used);
  // We do not know whether the inputs are cached, so a plan should be good either way.
  file_seconds_ = read + verify + write + cached_read_seconds(plan, workers, used);
  // Whole rows of C are written fastest, and then wide tiles.
  leaning_ *= 1.002 - 0.002 / plan.c.layout.cols.procs;
}

double Scorer::score(const Geometry& g, const Cost& cost) const {
  const double words = a_words_ * double(g.col_blocks) + b_words_ * double(g.row_blocks) + c_words_;
  // Overlap is never perfect, so hidden transfers are not free. Nor is scratch, nor reading panels once per
  // block.
  const bool residues = g.records_bytes > 0;  // for which scratch does buy time
  const double reread = double(g.rows + g.cols) * double(g.blocks()) * depth_bytes_;
  // A network may be slower than assumed, and then nothing hides the last step.
  const double exposed = one_node_ || a_words_ + b_words_ == 0 ? 0 : 0.1 * cost.step;
  const double seconds =
      cost.total + exposed + 0.25 * cost.communication + 0.05 * cost.streaming +
      ((residues ? 0.5 : 2) * double(g.scratch_bytes()) + reread) / machine_.memory_bandwidth;
  const double bulk =
      1 + (residues ? 0.005 : 0.03) * std::log2(std::max(double(g.scratch_bytes()) / modest_scratch_, 1.0));
  return seconds * bulk * leaning_ * traffic_surcharge(words, least_words_, one_node_) + file_seconds_;
}

}  // namespace gridgemm::detail
