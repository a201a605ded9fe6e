#include "platform/links.hpp"

#include <algorithm>
#include <map>

namespace gridgemm::detail {
namespace {

/// Puts each route in the first round in which its ranks are free.
std::vector<RouteRound> in_rounds(const std::vector<Route>& routes, const std::vector<Address>& workers) {
  std::vector<RouteRound> rounds;
  std::map<int, std::vector<bool>> busy;  // by rank, and then by round
  for (const Route& route : routes) {
    auto& sender = busy[workers.at(route.from == Route::host ? route.to : route.from).rank];
    auto& receiver = busy[workers.at(route.to == Route::host ? route.from : route.to).rank];
    sender.resize(rounds.size() + 1);
    receiver.resize(rounds.size() + 1);
    std::size_t round = 0;
    while (sender[round] || receiver[round]) ++round;
    sender[round] = true;
    receiver[round] = true;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].push_back(route);
  }
  return rounds;
}

}  // namespace

std::vector<RouteRound> host_rounds(const std::vector<Address>& workers) {
  std::vector<Route> routes;
  for (int worker = 0; worker < std::ssize(workers); ++worker)
    routes.insert(routes.end(), {{.from = worker}, {.to = worker}});
  return in_rounds(routes, workers);
}

std::vector<RouteRound> worker_rounds(const std::vector<Address>& workers) {
  std::map<int, std::vector<int>> nodes;
  for (int worker = 0; worker < std::ssize(workers); ++worker) nodes[workers[worker].node].push_back(worker);

  std::vector<Route> routes;
  for (const auto& [node, here] : nodes) {
    for (const int from : here) {
      for (const int to : here) {
        if (from != to) routes.push_back({from, to});
      }
    }
    const auto after = nodes.upper_bound(node);
    const auto& next = (after == nodes.end() ? nodes.begin() : after)->second;
    for (std::size_t i = 0; nodes.size() > 1 && i < std::max(here.size(), next.size()); ++i)
      routes.push_back({here[i % here.size()], next[i % next.size()]});
  }
  return in_rounds(routes, workers);
}

}  // namespace gridgemm::detail
