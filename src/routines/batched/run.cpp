#include "routines/batched/run.hpp"

#include "backend/page_kernels.hpp"
#include "routines/batched/tile_loop.hpp"

namespace gridgemm::detail {
namespace {

/// TileLoops that this rank's workers take side by side.
struct TileRound {
  std::vector<std::unique_ptr<TileLoop>> walks;
  bool merges = false;
};

void run_stripe(Team& team, const TileRound& round, Index stripe, const Progress& progress) {
  std::vector<TileLoop*> all;
  for (const auto& walk : round.walks) {
    if (stripe < walk->stripes()) all.push_back(walk.get());
  }
  for (TileLoop* walk : all) walk->begin(stripe);
  for (std::vector<TileLoop*> busy = all;
       std::erase_if(busy, [](TileLoop* walk) { return !walk->busy(); }), !busy.empty();) {
    for (TileLoop* walk : busy) walk->prepare();
    for (TileLoop* walk : busy) walk->multiply();
    for (TileLoop* walk : busy) walk->conclude();
    if (progress) progress(busy.front()->done());
  }
  if (round.merges) {
    TileLoop::merge_expected_totals(team.comm(), all);
    std::vector<CollectiveArgs> parties(all.size());
    std::ranges::transform(all, parties.begin(), &TileLoop::offer_totals);
    team.transport().reduce({team.size(), 1, team.size()}, Word::f64, parties);
  }
  for (TileLoop* walk : all) walk->end(round.merges);
}

bool merges(const PlannedBatch& planned) {
  return planned.sharing.by_rows && planned.batch->reduce != Reduction::none;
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

BatchFindings run_pieces(Team& team, std::span<const PlannedBatch> batches, const Progress& progress) {
  BatchFindings findings;

  // A batch that is shared out has a round to itself, and those of single workers fill the rounds after that.
  std::vector<TileRound> rounds;
  std::vector<std::size_t> next(team.workers().size());
  double work = 0;
  for (const PlannedBatch& planned : batches) {
    const auto& [batch, sharing, tiling] = planned;
    if (merges(planned)) team.connect({team.size(), 1, team.size()});
    if (sharing.pieces.size() > 1) std::ranges::fill(next, rounds.size());
    for (const WorkerPart& piece : sharing.pieces) {
      const auto local = std::size_t(piece.worker - team.workers().front().number());
      if (local >= next.size()) continue;
      if (next[local] == rounds.size()) rounds.push_back({.merges = merges(planned)});
      const TileLoop::Job job{team, team.workers()[local], *batch, piece, tiling, findings};
      const auto make = tiling.terms.fused  ? TileLoop::fused
                        : tiling.sums_first ? TileLoop::of_sums
                                            : TileLoop::of_products;
      rounds[next[local]++].walks.push_back(make(job));
    }
    work += flops(batch->shape(), batch->type()) * double(batch->pages());
  }

  const auto working = team.expect_on_gpus(30 + work / 1e11 / team.size());
  team.run([&] {
    for (double round_number = 0; const TileRound& round : rounds) {
      Index stripes = 0;
      for (const auto& walk : round.walks) stripes = std::max(stripes, walk->stripes());
      for (Index stripe = 0; stripe < stripes; ++stripe) {
        const auto overall = [&](double done) {
          progress((round_number + (double(stripe) + done) / double(stripes)) / double(rounds.size()));
        };
        run_stripe(team, round, stripe, progress ? Progress(overall) : Progress());
      }
      ++round_number;
    }
  });
  if (progress) progress(1);
  return agreed(team.comm(), findings);
}

}  // namespace gridgemm::detail
