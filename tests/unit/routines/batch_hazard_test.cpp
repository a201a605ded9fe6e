#include <gtest/gtest.h>

#include "routines/batched/schedule.hpp"
#include "tests/random.hpp"
#include "tests/unit/race_detector.hpp"

namespace gridgemm::detail {
namespace {

using TaskKind = BatchTask::Kind;

/// Replays a worker's schedule on its buffers, each of which is one word and holds one block.
class BatchReplay {
 public:
  /// The tasks of the `heedless` queue wait for nothing.
  explicit BatchReplay(const TileWork& work, std::optional<Queue> heedless = {}) : work_(work) {
    const auto use_all_scratch = [&] {  // as the batches before and after do
      Dependencies none;
      detector_.start(Ordered(BatchTask{}, none));
      detector_.touch(0, Index(TileBuffer::end), true);
    };
    use_all_scratch();
    BatchSchedule schedule(work, work.tiles_per_stripe());
    Dependencies dependencies;
    for (Index round = 0; round < schedule.rounds(); ++round) {
      schedule.make_round(round);
      for (const BatchTask& task : schedule.tasks()) {
        Ordered ordered(task, dependencies);
        if (task.queue == heedless) ordered.waits.clear();
        detector_.start(ordered);
        replay(task, schedule.step());
      }
    }
    use_all_scratch();
  }

  [[nodiscard]] std::string fault() const { return detector_.race() + missing_; }

  Index terms = 0;
  Index checked = 0;
  Index stored = 0;

 private:
  void touch(TileBuffer buffer, bool write) { detector_.touch(Index(buffer), 1, write); }

  void read(TileBuffer buffer, const TileStep& step) {
    if (!work_.streams(buffer)) return;
    touch(buffer, false);
    if (held_[buffer] != work_.block(buffer, step, step.depth)) missing_ = "a buffer holds another block";
  }

  void read_operands(const TileStep& step, bool reloads) {
    read(TileBuffer::list, step);
    read(TileBuffer::c, step);
    for (const TileBuffer buffer : {TileBuffer::a, TileBuffer::b, TileBuffer::inner}) {
      if (buffer == TileBuffer::b && work_.gram && step.rows == step.cols) continue;
      if (!reloads) {
        read(buffer, step);
      } else if (work_.streams(buffer)) {
        touch(buffer, true);
        held_[buffer] = {};
      }
    }
  }

  void make_result(const TileStep& step) {
    touch(TileBuffer::result, true);
    held_[TileBuffer::result] = work_.block(TileBuffer::result, step, {});
  }

  void replay(const BatchTask& task, const TileStep& step) {
    const Index entries = step.pages.count * step.kept.count * step.cols.count;
    if (task.kind == TaskKind::load) {
      touch(task.buffer, true);
      held_[task.buffer] = work_.block(task.buffer, step, step.depth);
    } else if (task.kind == TaskKind::pack) {
      read_operands(step, false);
    } else if (task.kind == TaskKind::multiply) {
      read_operands(step, false);
      if (work_.reduces) touch(TileBuffer::totals, true);
      if (!work_.reduces) make_result(step);
      terms += entries * step.depth.count;
    } else if (task.kind == TaskKind::check ||
               (task.kind == TaskKind::conclude && step.last && work_.checks)) {
      read_operands(step, work_.check_reloads);
      if (!work_.reduces) read(TileBuffer::result, step);
      if (task.kind == TaskKind::check) checked += entries;
    } else if (task.kind == TaskKind::store) {
      read(TileBuffer::result, step);
      stored += step.pages.count * (work_.reduces ? 1 : step.kept.count) * step.cols.count;
    } else if (task.kind == TaskKind::clear_totals || task.kind == TaskKind::merge_totals) {
      touch(TileBuffer::totals, true);
    } else if (task.kind == TaskKind::finish_totals) {
      touch(TileBuffer::totals, false);
      work_.given ? read(TileBuffer::result, step) : make_result(step);
    }
  }

  TileWork work_;
  RaceDetector detector_{Index(TileBuffer::end)};
  std::map<TileBuffer, PageBlock> held_;
  std::string missing_;
};

/// `rows` gets the list that the result may refer to.
TileWork random_work(Random& random, std::vector<Index>& rows) {
  TileWork work{
      .sizes = {random.between(1, 4), random.between(1, 9), random.between(1, 9), random.between(1, 9)},
      .pages = random.between(1, 5),
      .kept = Runs::range(random.between(0, 3), random.extent(12)),
      .n = random.between(1, 12),
      .k = random.extent(12),
      .counts_all_rows = random.coin(),
      .gram = random.coin(),
      .c_is_column = random.coin(),
      .given = random.coin(),
      .reduces = random.coin(),
      .total = {0, 0, 8}};
  rows = {random.between(0, 3)};
  while (rows.size() < 16) rows.push_back(rows.back() + random.between(1, 4));
  for (TileWork::Operand& operand : work.operands) operand = {random.coin(), random.coin()};
  work.operands.back().shared = false;
  if (work.streams(TileBuffer::list)) work.rows = rows;
  work.computes = !work.given || (work.reduces && random.coin());
  work.checks = work.given || random.coin();
  work.check_reloads = work.checks && work.sizes.depth < work.k;
  work.merging_workers = work.reduces && random.coin() ? 3 : 1;
  return work;
}

TEST(BatchHazards, EachTaskFindsItsBlocksAndEachEntryIsDoneOnce) {
  Random random(14);
  std::vector<Index> rows;
  for (int trial = 0; trial < 3000; ++trial) {
    SCOPED_TRACE(trial);
    const TileWork work = random_work(random, rows);
    const BatchReplay replay(work);
    ASSERT_EQ(replay.fault(), "");
    const Index entries = work.pages * work.kept.count * work.n;
    ASSERT_EQ(replay.terms, work.computes ? entries * work.k : 0);
    ASSERT_EQ(replay.checked, work.checks ? entries : 0);
    ASSERT_EQ(replay.stored, work.given || !work.streams(TileBuffer::result) ? 0
                             : work.reduces                                  ? work.pages * work.n
                                                                             : entries);
  }
}

TEST(BatchHazards, TheDetectorNoticesAnyQueueWithoutItsWaits) {
  TileWork work{.sizes = {2, 4, 4, 4},
                .pages = 4,
                .kept = Runs::range(0, 8),
                .n = 8,
                .k = 4,
                .reduces = true,
                .merging_workers = 2};
  for (const TileBuffer buffer : {TileBuffer::a, TileBuffer::result})
    work.operands.at(std::size_t(buffer)).streams = true;
  ASSERT_EQ(BatchReplay(work).fault(), "");
  for (const Queue queue : all_queues) EXPECT_NE(BatchReplay(work, queue).fault(), "");
}

TEST(BatchHazards, WorkersWithUnequalRowsMergeTheirTotalsAtOnePosition) {
  Random random(15);
  std::vector<Index> rows;
  for (int trial = 0; trial < 300; ++trial) {
    TileWork first = random_work(random, rows);
    first.reduces = true;
    first.merging_workers = 2;
    TileWork second = first;
    second.kept.count = random.between(0, first.kept.count);
    second.operands.back().streams = false;
    const auto collectives = [&](const TileWork& work) {
      std::vector<std::tuple<Index, Index, Collective>> found;
      BatchSchedule schedule(work, first.tiles_per_stripe());
      for (Index round = 0; round < schedule.rounds(); ++round) {
        schedule.make_round(round);
        for (const BatchTask& task : schedule.tasks()) {
          if (task.collective) found.emplace_back(round, &task - schedule.tasks().data(), *task.collective);
        }
      }
      return found;
    };
    ASSERT_FALSE(collectives(first).empty());
    ASSERT_TRUE(collectives(first) == collectives(second)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace gridgemm::detail
