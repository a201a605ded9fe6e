#pragma once

#include <optional>

#include "backend/mpi/messenger.hpp"

namespace gridgemm::detail {

/// This rank's part in a collective on one line, of which it hosts `members`: a reduction if there is a word
/// to `sum`, and otherwise a broadcast. Their comm queues are empty.
void pass_round_ring(Messenger& messenger, const WorkerMap& worker_map, const Fiber& fiber,
                     std::span<const CollectiveArgs> members, std::optional<Word> sum);

}  // namespace gridgemm::detail
