#pragma once

#include "core/error.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail::io {

/// Runs `work` on rank 0 on behalf of all. Every rank throws its error, which therefore blames no rank.
inline void on_first_rank(const Communicator& comm, const std::function<void()>& work) {
  Index status = 0;
  std::string message;
  try {
    if (comm.rank() == 0) work();
  } catch (const std::exception& thrown) {
    const auto* error = dynamic_cast<const Error*>(&thrown);
    status = Index(error != nullptr ? error->status() : Status::failure);
    message = thrown.what();
  }
  status = comm.max(status);
  if (status != 0) throw Error(Status(status), comm.broadcast(message), true);
}

}  // namespace gridgemm::detail::io
