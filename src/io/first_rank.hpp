#pragma once

#include "io/hdf5/hdf5.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail::io {

/// Runs `work`, and returns what it throws, to be thrown once no other rank waits for this one.
inline std::optional<Error> held_back(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const std::exception& thrown) {
    return as_error(thrown);
  }
}

/// Runs `work` on rank 0 on behalf of all. Every rank throws its error, which therefore blames no rank.
inline void on_first_rank(const Communicator& comm, const std::function<void()>& work) {
  const auto error = comm.rank() == 0 ? held_back(work) : std::nullopt;
  if (comm.max(Index{error ? 1 : 0}) == 1) comm.throw_everywhere(error, 0);
}

/// The same, about() that subject.
inline void on_first_rank(const Communicator& comm, const std::string& subject,
                          const std::function<void()>& work) {
  on_first_rank(comm, [&] { about(subject, work); });
}

}  // namespace gridgemm::detail::io
