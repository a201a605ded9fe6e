#include <gtest/gtest.h>

#include "bench/link_trials.hpp"
#include "driver/hardware/binding.hpp"
#include "platform/node.hpp"
#include "platform/topology.hpp"
#include "tests/mpi/label.hpp"
#include "tests/mpi/support.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel links_label{"LinksTest"};

TEST(LinksTest, AllDeliverTheirBytes) {
  const auto workers = addresses(test_context().description());
  std::vector<RouteRound> rounds = host_rounds(workers);
  for (const RouteRound& round : worker_rounds(workers)) rounds.push_back(round);
  const auto links = try_links(test_context(), rounds, 0.01);
  EXPECT_GE(links.size(), 2 * workers.size() + (workers.size() > 1 ? workers.size() : 0));
  for (const auto& [route, rate, ok] : links) EXPECT_TRUE(ok && rate > 0) << route.from << " to " << route.to;
}

TEST(Binding, IsLeftToTheProgramAndShowsInTheDescription) {
  const Cores before = Topology::here().bound_cores();
  if (before.size() < 2) GTEST_SKIP() << "needs two cores";
  const Context context(MPI_COMM_SELF, test_options());
  Description description = context.description();
  EXPECT_EQ(Topology::here().bound_cores(), before);
  EXPECT_EQ(description.workers.front().cores, format_cores(before));

  const Cores last{*before.rbegin()};
  bind_and_warn(context.comm(), {.near = last}, description);
  EXPECT_EQ(Topology::here().bound_cores(), last);
  EXPECT_EQ(description.workers.front().cores, format_cores(last));
  EXPECT_EQ(description.workers.front().threads, 1);
  Topology::here().bind_process(before);
}

}  // namespace
}  // namespace gridgemm::detail
