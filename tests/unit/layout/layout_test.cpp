#include <gtest/gtest.h>

#include "platform/placement.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

using Indices = std::vector<Index>;

Indices listed(const Runs& runs) {
  Indices indices;
  for (Index i = 0; i < runs.count; ++i) indices.push_back(runs[i]);
  return indices;
}

Axis random_axis(Random& random) {
  const auto procs = int(random.between(1, 6));
  return {random.extent(80), random.between(1, 9), random.between(1, 12), procs,
          int(random.between(0, procs - 1))};
}

/// Deals the indices out one at a time.
std::vector<Indices> dealt(const Axis& axis) {
  std::vector<Indices> hands(axis.procs);
  int owner = axis.source;
  for (Index i = 0, left = axis.first; i < axis.extent; ++i, --left) {
    if (left == 0) {
      owner = (owner + 1) % axis.procs;
      left = axis.tile;
    }
    hands[owner].push_back(i);
  }
  return hands;
}

TEST(Axis, DealsTilesInTurn) {
  const Axis axis = Axis::cyclic(11, 2, 3);
  EXPECT_EQ(listed(axis.owned(0)), (Indices{0, 1, 6, 7}));
  EXPECT_EQ(listed(axis.owned(2)), (Indices{4, 5, 10}));
}

TEST(Axis, AgreesWithDealingOneByOne) {
  Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Axis axis = random_axis(random);
    const auto hands = dealt(axis);
    Index most = 0;
    for (int proc = 0; proc < axis.procs; ++proc) {
      ASSERT_EQ(listed(axis.owned(proc)), hands[proc]);
      for (const Index index : hands[proc]) ASSERT_EQ(axis.owner(index), proc);
      most = std::max(most, std::ssize(hands[proc]));
    }
    ASSERT_EQ(axis.most(), most);
  }
}

TEST(Axis, SubAxisKeepsOwners) {
  Random random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    const Axis axis = random_axis(random);
    const Index start = random.between(0, axis.extent);
    const Axis sub = axis.sub(start, random.between(0, axis.extent - start));
    for (Index i = 0; i < sub.extent; ++i) ASSERT_EQ(sub.owner(i), axis.owner(start + i));
  }
}

TEST(Axis, HoldsBeyond32Bits) {
  const Axis axis = Axis::cyclic((Index{1} << 40) + 5, 1 << 20, 4);
  EXPECT_EQ(axis.owned(0).count, (Index{1} << 38) + 5);
  EXPECT_EQ(axis.owned(0)[(Index{1} << 38) + 4], (Index{1} << 40) + 4);
}

TEST(Runs, SlicesRangesAndPositionsMatchTheirLists) {
  Random random(3);
  for (int trial = 0; trial < 4000; ++trial) {
    Axis axis = random_axis(random);
    const auto proc = int(random.between(0, axis.procs - 1));
    const Runs runs = axis.owned(proc);
    const Index low = random.between(0, 90);
    const Index high = random.between(low, 90);
    Indices inside = listed(runs);
    std::erase_if(inside, [&](Index index) { return index < low || index >= high; });
    ASSERT_EQ(listed(runs.within(low, high)), inside);

    const auto wider = int(random.between(1, 4));  // dealt more widely, an owner has every n-th of these runs
    const int other = proc + axis.procs * int(random.between(0, wider - 1));
    axis.procs *= wider;
    const Runs some = axis.owned(other).within(low, high);
    const Runs positions = runs.positions_of(some);
    ASSERT_EQ(positions.count, some.count);
    for (Index i = 0; i < some.count; ++i) ASSERT_EQ(runs[positions[i]], some[i]);
  }
}

TEST(Distribution, GivesEachElementToOneWorker) {
  Random random(4);
  for (int trial = 0; trial < 300; ++trial) {
    const auto workers = int(random.between(1, 24));
    const Plan plan = random.plan(workers, {30, 30, 30}, {Residence::device});
    for (const Distribution& layout : {plan.a.layout, plan.b.layout.transposed(), plan.c.layout}) {
      Indices owners(layout.rows.extent * layout.cols.extent);
      for (int worker = 0; worker < workers + 3; ++worker) {
        const Share share = layout.share(worker);
        for (const Index i : listed(share.rows)) {
          for (const Index j : listed(share.cols)) {
            ASSERT_EQ(layout.worker(layout.rows.owner(i), layout.cols.owner(j)), worker);
            ++owners[i * layout.cols.extent + j];
          }
        }
      }
      ASSERT_EQ(owners, Indices(owners.size(), 1));
    }
  }
}

using Picks = std::vector<std::vector<int>>;

TEST(Placement, SharesOutGpusThatAllRanksSee) {
  const std::vector<std::string> four{"a", "b", "c", "d"};
  EXPECT_EQ(share_out_gpus({four}), (Picks{{0, 1, 2, 3}}));
  EXPECT_EQ(share_out_gpus({four, four}), (Picks{{0, 1}, {2, 3}}));
  EXPECT_EQ(share_out_gpus({four, four, four}), (Picks{{0}, {1}, {2, 3}}));
  EXPECT_EQ(share_out_gpus({{"a", "b"}, {"a", "b"}, {"a", "b"}, {"a", "b"}}), (Picks{{0}, {0}, {1}, {1}}));
}

TEST(Placement, TellsGpusApartByUuid) {
  EXPECT_EQ(share_out_gpus({{"a"}, {"b"}, {"c"}}), (Picks{{0}, {0}, {0}}));
  EXPECT_EQ(share_out_gpus({{"a", "b"}, {"b", "a"}}), (Picks{{0}, {0}}));
  EXPECT_EQ(share_out_gpus({{"a", "b"}, {"a"}}), (Picks{{1}, {0}}));
  EXPECT_EQ(share_out_gpus({{}, {"a"}}), (Picks{{}, {0}}));
}

}  // namespace
}  // namespace gridgemm::detail
