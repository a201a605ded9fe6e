#include <gtest/gtest.h>

#include "routines/trsm/schedule.hpp"
#include "tests/random.hpp"
#include "tests/unit/race_detector.hpp"

namespace gridgemm::detail {
namespace {

TriangularPlan random_triangular_plan(Random& random) {
  const auto workers = int(random.between(1, 12));
  const Index side = random.between(1, 40);
  const auto rows = int(random.between(1, workers));
  const auto axis = [&](int procs) {
    return Axis::cyclic(side + 9, random.between(1, 9), procs).sub(random.between(0, 9), side);
  };
  return {Distribution::row_by_row(axis(rows), axis(workers / rows)),
          random.order(),
          random.type(),
          random.pick({Triangle::upper, Triangle::lower}),
          random.coin(),
          workers,
          random.between(1, side)};
}

std::vector<TriangularTask> tasks_of(const TriangularPlan& plan, int worker) {
  std::vector<TriangularTask> all;
  for (Index round = 0; round <= plan.steps(); ++round)
    std::ranges::move(triangular_round(plan, worker, round), std::back_inserter(all));
  return all;
}

/// Byte by byte, whatever accesses the tasks declare.
std::string race_in(const TriangularPlan& plan, const std::vector<TriangularTask>& tasks, int worker) {
  RaceDetector detector(plan.scratch_bytes());
  const auto touch = [&](const PanelPiece& array, const Share& part, bool write) {
    const bool by_columns = plan.order == Order::column_major;
    for (Index at = 0; at < part.elements(); ++at) {
      const Index i = array.part.rows.count_below(part.rows[at % part.rows.count]);
      const Index j = array.part.cols.count_below(part.cols[at / part.rows.count]);
      detector.touch(array.offset + (by_columns ? i + j * array.ld : i * array.ld + j) * size_of(plan.type),
                     size_of(plan.type), write);
    }
  };
  Dependencies dependencies;
  for (const TriangularTask& task : tasks) {
    detector.start(Ordered(task, dependencies));
    if (task.collective) {
      // A segment ends in up to 12 bytes of padding, which are sent as they are.
      for (const Segment& segment : task.collective->segments) {
        if (segment.root == worker)
          detector.touch(segment.offset, segment.bytes - 12, false);
        else
          detector.touch(segment.offset, segment.bytes, true);
      }
    } else if (const auto* pack = std::get_if<TriangularTask::Pack>(&task.work)) {
      touch(pack->to, pack->to.part, true);
    } else if (const auto* unpack = std::get_if<TriangularTask::Unpack>(&task.work)) {
      for (const PanelPiece& piece : unpack->from) {
        touch(piece, piece.part, false);
        touch(unpack->to, piece.part, true);
      }
    } else {
      const PanelPiece& panel = std::get<TriangularTask::Apply>(task.work).panel;
      touch(panel, panel.part, false);
    }
  }
  return detector.race();
}

TEST(TriangularHazards, NoTaskRacesAndAllWorkersMeetTheSameCollectives) {
  Random random(70);
  for (int trial = 0; trial < 100; ++trial) {
    const TriangularPlan plan = random_triangular_plan(random);
    std::vector<std::vector<Collective>> calls(plan.workers);
    for (int worker = 0; worker < plan.workers; ++worker) {
      const auto tasks = tasks_of(plan, worker);
      ASSERT_EQ(race_in(plan, tasks, worker), "") << "trial " << trial;
      for (const TriangularTask& task : tasks) {
        if (task.collective) calls[worker].push_back(*task.collective);
      }
      ASSERT_EQ(calls[worker], calls[0]) << "trial " << trial;
    }
  }
}

TEST(TriangularHazards, AnAccessThatIsNotDeclaredIsFound) {
  const Axis axis = Axis::cyclic(24, 4, 2);
  const TriangularPlan plan{.layout = Distribution::row_by_row(axis, axis), .workers = 4, .panel = 8};
  const auto tasks = tasks_of(plan, 0);
  for (const Queue queue : all_queues) {
    auto careless = tasks;
    std::ranges::find(careless, queue, &Task::queue)->accesses.clear();
    EXPECT_NE(race_in(plan, careless, 0), "") << int(queue);
  }
}

TEST(TriangularHazards, TheNextPanelDoesNotWaitForTheTrailingUpdate) {
  Random random(71);
  for (int trial = 0; trial < 100; ++trial) {
    const TriangularPlan plan = random_triangular_plan(random);
    Dependencies dependencies;
    std::map<int, Index> update_behind;  // each event, or -1
    for (const TriangularTask& task : tasks_of(plan, 0)) {
      const Ordered ordered(task, dependencies);
      for (const int event : ordered.waits)
        ASSERT_TRUE(update_behind[event] < 0 || update_behind[event] + 1 < task.step);
      if (ordered.signal) update_behind[*ordered.signal] = task.queue == Queue::compute ? task.step : -1;
    }
  }
}

}  // namespace
}  // namespace gridgemm::detail
