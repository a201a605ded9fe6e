#include <gtest/gtest.h>

#include <set>

#include "cli/info.hpp"

namespace gridgemm::detail {
namespace {

/// Also expects that no route comes twice, and no rank twice in a round.
std::set<Route> routes_of(const std::vector<RouteRound>& rounds, const std::vector<Address>& workers) {
  std::set<Route> routes;
  for (const RouteRound& round : rounds) {
    std::set<int> busy;
    for (const Route& route : round) {
      EXPECT_TRUE(routes.insert(route).second);
      std::set<int> ranks;
      for (const int end : {route.from, route.to}) {
        if (end != Route::host) ranks.insert(workers.at(end).rank);
      }
      for (const int rank : ranks) EXPECT_TRUE(busy.insert(rank).second);
    }
  }
  return routes;
}

TEST(Links, AreAllPairsWithinNodesAndARingBetweenThem) {
  const std::vector<Address> workers{{0, 0}, {0, 0}, {1, 1}, {2, 0}};
  const std::set<Route> expected{{0, 1}, {0, 3}, {1, 0}, {1, 3}, {3, 0}, {3, 1},
                                 {0, 2}, {1, 2}, {3, 2}, {2, 0}, {2, 1}, {2, 3}};
  EXPECT_EQ(routes_of(worker_rounds(workers), workers), expected);
  EXPECT_EQ(routes_of(host_rounds(workers), workers).size(), 8);
  EXPECT_TRUE(worker_rounds({{0, 0}}).empty());
}

TEST(Links, GrowLinearlyWithTheNodesInAsManyRounds) {
  for (const int nodes : {2, 3, 100}) {
    std::vector<Address> workers;
    for (int rank = 0; rank < 8 * nodes; ++rank) workers.push_back({rank, rank / 8});
    const auto rounds = worker_rounds(workers);
    EXPECT_EQ(routes_of(rounds, workers).size(), nodes * (8 * 7 + 8));
    EXPECT_LE(rounds.size(), 24);
  }
}

TEST(Links, OfManyTheWrongAndTheSlowestAreShown) {
  const Description description{.workers = std::vector<WorkerInfo>(20, {.host = "n7"})};
  std::vector<LinkTrial> links;
  for (int to = 1; to < 20; ++to) links.push_back({{0, to}, (40 - to) * 1e9, to != 5});
  EXPECT_EQ(summarize_links(description, links), R"(
link            from    to     GB/s  data
within a node      0     5       35  WRONG
within a node      0    19       21  ok
within a node      0    18       22  ok
within a node      0    17       23  ok
within a node  15 more, at 24 to 39 GB/s: ok
)");

  links.push_back({{.from = 5}, 1e9, false});
  try {
    require_whole(description, links);
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(
        error.what(),
        "rank 0 on n7: the link from worker 5 (n7, device 0) to the host delivered wrong data; 2 of 20 "
        "links failed");
  }
}

}  // namespace
}  // namespace gridgemm::detail
