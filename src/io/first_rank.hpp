#pragma once

#include "core/error.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail::io {

/// Runs `work` on rank 0 on behalf of all. Every rank throws its error, which therefore blames no rank.
inline void on_first_rank(const Communicator& comm, const std::function<void()>& work) {
  std::optional<Error> error;
  try {
    if (comm.rank() == 0) work();
  } catch (const std::exception& thrown) {
    error = as_error(thrown);
  }
  if (comm.max(Index{error ? 1 : 0}) == 1) comm.throw_everywhere(error, 0);
}

}  // namespace gridgemm::detail::io
