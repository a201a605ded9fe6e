#include <gtest/gtest.h>

#include "routines/gemm/nonzeros.hpp"
#include "routines/gemm/summa.hpp"
#include "tests/random.hpp"
#include "tests/unit/race_detector.hpp"

namespace gridgemm::detail {
namespace {

using OrderedGemmTask = Ordered<GemmTask>;

std::vector<OrderedGemmTask> all_tasks(const Plan& plan, int worker) {
  const Steps steps(plan, worker);
  Dependencies dependencies;
  std::vector<OrderedGemmTask> tasks;
  for (Index step = 0; step < steps.count(); ++step) {
    for (const GemmTask& task : summa_round(steps, step)) tasks.emplace_back(task, dependencies);
  }
  return tasks;
}

/// Replays a worker's tasks on the bytes of its scratch, by their arguments.
class SummaReplay {
 public:
  SummaReplay(const Plan& plan, int worker) : worker_(worker), detector_(Geometry(plan).scratch_bytes()) {}

  std::string first_race(const std::vector<OrderedGemmTask>& tasks) {
    for (const OrderedGemmTask& task : tasks) {
      detector_.start(task);
      if (task.collective) replay(*task.collective);
      std::visit([&](const auto& work) { replay(work); }, task.work);
    }
    return detector_.race();
  }

 private:
  void replay(const Pack& pack) {
    for (const Move& move : pack.moves) replay(Finish{move});
  }
  void replay(const Gather& gather) { replay(Pack{gather.moves}); }
  void replay(const Convert& convert) { replay(Pack{{convert.a, convert.b}}); }
  void replay(const Finish& finish) {
    touch(finish.move.from, false);
    touch(finish.move.to, true);
  }
  void replay(const Multiply& multiply) {
    touch(multiply.a, false);
    touch(multiply.b, false);
    if (!multiply.first) touch(multiply.c, false);
    touch(multiply.c, true);
  }
  void replay(const Collective& collective) {
    for (const Segment& s : collective.segments) {
      const bool reduces = collective.kind == Collective::Kind::reduce;
      if (reduces) detector_.touch(s.offset, s.bytes, false);
      detector_.touch(s.offset, s.bytes, reduces || s.root != collective.along.place(worker_));
    }
  }

  void touch(const Block& block, bool write) {
    const View view{nullptr, {}, block.order, block.ld, block.rows, block.cols};
    for (Index i = 0; i < block.rows.count && block.buffer == BufferId::scratch; ++i) {
      for (Index j = 0; j < block.cols.count;
           ++j) {  // Planes are alike, so the first and the last stand for all, unless they are interleaved.
        const Index at = block.offset + view.offset(i, j) * block.step;
        detector_.touch(at, block.step, write);
        if (block.step == 1) detector_.touch(at + (block.planes - 1) * block.plane, 1, write);
      }
    }
  }

  int worker_;
  RaceDetector detector_;
};

Plan random_plan(Random& random, int most_workers) {
  Plan plan =
      random.plan(int(random.between(1, most_workers)), {60, 60, 200}, {Residence::host, Residence::file});
  plan.chunk = random.pick<Index>({64, 512, smallest_chunk});  // small chunks make many slices
  plan.arithmetic =
      random.pick<Arithmetic>({{}, {}, {Method::residues, 2}, {Method::bf16}, {Method::magnitudes}});
  return plan;
}

TEST(Hazards, NoBufferIsUsedEarlyOrRewrittenEarly) {
  Random random(10);
  for (int trial = 0; trial < 600; ++trial) {
    const Plan plan = random_plan(random, trial % 3 == 0 ? 1024 : 12);
    for (const int worker : {0, int(random.between(0, plan.grid.size() - 1))}) {
      ASSERT_EQ(SummaReplay(plan, worker).first_race(all_tasks(plan, worker)), "") << "trial " << trial;
    }
  }
}

TEST(Hazards, TheDetectorNoticesAnyQueueWithoutItsWaits) {
  Plan plan{{40, 40, 200}, Type::f64};
  plan.distribute({{2, 1, 8}, {2, 2, 8}, {2, 4, 8}}, {4, 4, 4});
  plan.block_rows = plan.block_cols = 8;
  plan.panel = 16;
  ASSERT_EQ(SummaReplay(plan, 0).first_race(all_tasks(plan, 0)), "");
  for (const Queue queue : all_queues) {
    auto tasks = all_tasks(plan, 0);
    for (OrderedGemmTask& task : tasks) {
      if (task.queue == queue) task.waits.clear();
    }
    EXPECT_NE(SummaReplay(plan, 0).first_race(tasks), "");
  }
}

TEST(Hazards, TheEventsDoNotGrowWithTheProduct) {
  Random random(13);
  for (int trial = 0; trial < 200; ++trial) {
    const Plan plan = random_plan(random, 12);
    for (const OrderedGemmTask& task : all_tasks(plan, 0))
      ASSERT_LT(task.signal.value_or(0), 16 * (plan.lookahead + 2)) << "trial " << trial;
  }
}

std::vector<Collective> collectives(const Plan& plan, int worker) {
  std::vector<Collective> calls;
  for (const OrderedGemmTask& task : all_tasks(plan, worker)) {
    if (!task.collective) continue;
    EXPECT_EQ(task.queue, Queue::comm);
    calls.push_back(*task.collective);
  }
  return calls;
}

TEST(Schedule, EveryMemberIsARootOfEveryCollectiveForEquallyMuch) {
  for (const auto& [rows, cols, layers] :
       {GridShape{2, 2, 1}, {3, 3, 1}, {2, 3, 1}, {1, 4, 1}, {1, 1, 4}, {2, 2, 2}, {4, 2, 3}}) {
    for (const Start start : {Start::whole, Start::ramp, Start::own_tiles}) {
      Plan plan{{1152, 1152, 9216}, Type::f64};
      const int workers = rows * cols * layers;
      plan.distribute({{rows, 1, workers}, {cols, rows, workers}, {layers, rows * cols, workers}},
                      {96, 96, 128});
      plan.block_rows = plan.block_cols = 1152;
      plan.panel = 768;
      plan.start = start;
      for (const Collective& call : collectives(plan, workers - 1)) {
        std::vector<Index> bytes(call.along.size);
        for (const Segment& segment : call.segments) bytes[segment.root] += segment.bytes;
        ASSERT_EQ(std::ranges::min(bytes), std::ranges::max(bytes)) << rows << "x" << cols << "x" << layers;
      }
    }
  }
}

TEST(Schedule, AWorkerStartsOnItsOwnTilesWithoutWaitingForABroadcast) {
  Plan plan{{64, 64, 768}, Type::f64};
  plan.distribute({{2, 1, 6}, {3, 2, 6}, {1, 1, 6}}, {8, 8, 128});
  plan.block_rows = plan.block_cols = 64;
  plan.panel = 384;
  plan.start = Start::own_tiles;
  for (int worker = 0; worker < 6; ++worker) {
    const auto tasks = all_tasks(plan, worker);
    const auto first = std::ranges::find(tasks, Queue::compute, &Task::queue);
    EXPECT_LT(first, std::ranges::find(tasks, Queue::comm, &Task::queue));
    EXPECT_EQ(std::get<Multiply>(first->work).a.cols.count, 64);
  }
}

TEST(Hazards, AllMembersAgreeOnTheOrderOfCollectives) {
  Random random(11);
  for (int trial = 0; trial < 200; ++trial) {
    const Plan plan = random_plan(random, trial % 10 == 0 ? 1024 : 24);
    std::vector<std::vector<Collective>> calls(plan.grid.size());
    for (int worker = 0; worker < plan.grid.size(); ++worker) {
      const auto& mine = calls[worker] = collectives(plan, worker);
      ASSERT_EQ(mine.size(), calls[0].size());
      for (std::size_t i = 0; i < mine.size(); ++i) {
        ASSERT_EQ(mine[i].along, calls[0][i].along);
        ASSERT_EQ(mine[i], calls[mine[i].along.member(worker, 0)][i]) << "trial " << trial;
      }
    }
  }
}

TEST(Schedule, OnlyTheZerosInTheStairsOfATriangleAreMultiplied) {
  constexpr Index n = 2048;
  for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
    for (const auto& [rows, cols, layers] : {GridShape{1, 1, 1}, {2, 2, 1}, {1, 3, 2}}) {
      Plan plan{{n, n, n}, Type::f64};
      const int workers = rows * cols * layers;
      plan.distribute({{rows, 1, workers}, {cols, rows, workers}, {layers, rows * cols, workers}}, {8, 8, 8});
      plan.block_rows = plan.block_cols = plan.panel = n;
      plan.triangle = {{triangle}, 32};
      Index terms = 0;
      for (int worker = 0; worker < workers; ++worker) {
        for (const OrderedGemmTask& task : all_tasks(plan, worker)) {
          if (!std::holds_alternative<Multiply>(task.work)) continue;
          for (const Multiply& part : nonzero_parts({plan, worker}, task.step, std::get<Multiply>(task.work)))
            terms += part.c.rows.count * part.c.cols.count * part.a.cols.count;
        }
      }
      EXPECT_GT(terms, n * n * n / 2);
      EXPECT_LT(terms, n * n * n * 6 / 10);
    }
  }
}

TEST(Hazards, EachTermIsMultipliedOnce) {
  Random random(12);
  for (int trial = 0; trial < 200; ++trial) {
    Plan plan = random_plan(random, 64);
    plan.arithmetic = {};  // conversion pads k
    Index terms = 0;
    for (int worker = 0; worker < plan.grid.size(); ++worker) {
      for (const OrderedGemmTask& task : all_tasks(plan, worker)) {
        if (const auto* step = std::get_if<Multiply>(&task.work))
          terms += step->c.rows.count * step->c.cols.count * step->a.cols.count;
      }
    }
    ASSERT_EQ(terms, plan.shape.m * plan.shape.n * plan.shape.k) << "trial " << trial;
  }
}

}  // namespace
}  // namespace gridgemm::detail
