#include "routines/batched/run.hpp"

#include <deque>

#include "backend/page_kernels.hpp"
#include "routines/batched/tile_loop.hpp"

namespace gridgemm::detail {
namespace {

bool merges(const PlannedBatch& planned) {
  return planned.partition.by_rows && planned.batch->reduce != Reduction::none;
}

BatchFindings agreed(const Communicator& comm, BatchFindings findings) {
  if (comm.size() == 1) return findings;
  struct Numbers {
    bool ok;
    double residual;
    double tolerance;
    Index unchecked_rows;
    bool doubts;
    [[nodiscard]] std::tuple<bool, double, double> rank() const {
      return {!ok, tolerance > 0 ? residual / tolerance : 0, tolerance};
    }
    void merge(const Numbers& other) {
      const Numbers worse = other.rank() > rank() ? other : *this;
      *this = {worse.ok, worse.residual, worse.tolerance, unchecked_rows + other.unchecked_rows,
               doubts || other.doubts};
    }
  };
  const Verdict& own = findings.verdict;
  Numbers all{own.ok, own.residual, own.tolerance, own.unchecked_rows, findings.doubts};
  comm.merge(std::span(&all, 1));
  const std::string fault =
      all.ok ? "" : comm.broadcast(own.fault, int(comm.min(Index{own.ok ? comm.size() : comm.rank()})));
  return {{all.ok, all.residual, all.tolerance, fault, all.unchecked_rows}, all.doubts};
}

}  // namespace

bool can_fuse(Team& team, const Batch& batch) {
  const bool one_column = batch.beta == 0.0 || (batch.c->pages == 1 && batch.c->cols == 1);
  if (batch.reduce != Reduction::sumsq || batch.type() != Type::f64 || !batch.b || !batch.inner ||
      batch.a.pages != 1 || batch.alpha == 0.0 || batch.a.cols == 0 || !one_column ||
      batch.pages() * ceil_div(batch.b->cols, kernels::fused_width) < 4) {
    return false;
  }
  Index longest = batch.a.cols;
  for (Worker& worker : team.workers())
    longest = std::min(longest, worker.device().pages().longest_fused_k());
  return team.comm().min(longest) == batch.a.cols;
}

BatchFindings run_tiles(Team& team, std::span<const PlannedBatch> batches, const Progress& progress) {
  BatchFindings findings;

  // This rank's workers run the loops of a wave side by side. A batch that is shared out has a wave to
  // itself, and those of single workers fill the waves after that.
  std::deque<std::vector<std::unique_ptr<TaskSource>>> waves;
  std::vector<std::size_t> next(team.workers().size());
  double work = 0;
  for (const PlannedBatch& planned : batches) {
    const auto& [batch, partition, tiling] = planned;
    const int merging = merges(planned) ? team.size() : 1;
    if (merging > 1) team.connect({merging, 1, merging});
    if (partition.parts.size() > 1) std::ranges::fill(next, waves.size());
    const auto local = [&](const WorkerPart& part) {
      return std::size_t(part.worker - team.workers().front().number());
    };
    Index tiles = 0;
    for (const WorkerPart& part : partition.parts) {
      if (local(part) < next.size())
        tiles = std::max(tiles, tiling.work_of(*batch, part, merging).tiles_per_stripe());
    }
    for (const WorkerPart& part : partition.parts) {
      if (local(part) >= next.size()) continue;
      if (next[local(part)] == waves.size()) waves.emplace_back();
      auto& wave = waves[next[local(part)]++];
      const auto make = tiling.terms.fused  ? TileLoop::fused
                        : tiling.sums_first ? TileLoop::of_sums
                                            : TileLoop::of_products;
      wave.push_back(make({team, team.workers()[local(part)], *batch, part, tiling, findings, wave},
                          {tiling.work_of(*batch, part, merging), tiles}));
    }
    work += flops(batch->shape(), batch->type()) * double(batch->pages());
  }

  const auto working = team.expect_on_gpus(30 + work / 1e11 / team.size());
  team.run([&] {
    const auto count = double(waves.size());
    for (std::size_t i = 0; i < waves.size(); ++i)
      issue_tasks(team, waves[i], part_of(progress, double(i) / count, double(i + 1) / count));
  });
  if (progress) progress(1);
  return agreed(team.comm(), findings);
}

}  // namespace gridgemm::detail
