#include "platform/placement.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

namespace gridgemm::detail {
namespace {

constexpr double rounding = 1e-6;  // so that three thirds make one

std::vector<double> exact_shares(const std::vector<RankPlace>& ranks) {
  std::map<int, int> users;
  for (const RankPlace& rank : ranks) {
    for (const int core : rank.cores) ++users[core];
  }
  std::vector<double> shares;
  for (const RankPlace& rank : ranks) {
    double& share = shares.emplace_back();
    for (const int core : rank.cores) share += 1.0 / users[core];
  }
  return shares;
}

}  // namespace

std::vector<std::vector<int>> share_out_gpus(const std::vector<std::vector<std::string>>& visible) {
  // Ranks that see the same GPUs form a group. Groups with fewer GPUs to choose from go first.
  std::map<std::pair<std::size_t, std::set<std::string>>, std::vector<std::size_t>> groups;
  for (std::size_t rank = 0; rank < visible.size(); ++rank) {
    const auto& gpus = visible[rank];
    if (!gpus.empty()) groups[{gpus.size(), {gpus.begin(), gpus.end()}}].push_back(rank);
  }

  std::vector<std::vector<int>> result(visible.size());
  std::set<std::string> taken;
  for (const auto& [key, ranks] : groups) {
    std::vector<std::string> pool = visible[ranks.front()];
    const auto unused =
        std::size_t(std::stable_partition(pool.begin(), pool.end(),
                                          [&](const auto& gpu) { return !taken.contains(gpu); }) -
                    pool.begin());
    pool.resize(std::min(pool.size(), std::max(unused, ranks.size())));
    taken.insert(pool.begin(), pool.end());

    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const auto& seen = visible[ranks[i]];
      const std::size_t from = i * pool.size() / ranks.size();
      const std::size_t to = std::max((i + 1) * pool.size() / ranks.size(), from + 1);
      for (std::size_t gpu = from; gpu < to; ++gpu) {
        result[ranks[i]].push_back(int(std::ranges::find(seen, pool[gpu]) - seen.begin()));
      }
    }
  }
  return result;
}

Cores RankPlace::near_cores() const {
  Cores both;
  std::ranges::set_intersection(cores, near, std::inserter(both, both.end()));
  return both;
}

std::vector<int> core_shares(const std::vector<RankPlace>& ranks) {
  std::vector<int> shares;
  for (const double share : exact_shares(ranks)) shares.push_back(std::max(int(share + rounding), 1));
  return shares;
}

std::vector<RankPlace> narrow_cores(const std::vector<RankPlace>& ranks) {
  std::vector<RankPlace> narrowed = ranks;
  for (RankPlace& rank : narrowed) {
    if (Cores near = rank.near_cores(); !near.empty()) rank.cores = std::move(near);
  }
  const std::vector<double> before = exact_shares(ranks);
  const std::vector<double> after = exact_shares(narrowed);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (after[i] + rounding < std::min<double>(before[i], ranks[i].busy_threads())) return ranks;
  }
  return narrowed;
}

}  // namespace gridgemm::detail
