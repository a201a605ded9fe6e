#include "layout/placement.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace gridgemm::detail {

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

}  // namespace gridgemm::detail
