#include "backend/transport.hpp"

#include <algorithm>

namespace gridgemm::detail {

int WorkerMap::rank_of(int worker) const {
  return int(std::upper_bound(starts.begin(), starts.end(), worker) - starts.begin()) - 1;
}

}  // namespace gridgemm::detail
