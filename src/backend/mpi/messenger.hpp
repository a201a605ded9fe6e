#pragma once

#include <map>

#include "backend/transport.hpp"
#include "core/error.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail {

/// The host thread's part in the MPI transport: messages between ranks, and copies from and to its workers.
class Messenger {
 public:
  explicit Messenger(const Communicator& comm) : comm_(comm) {}

  [[nodiscard]] int rank() const { return comm_.rank(); }

  // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the caller completes the requests
  /// No bytes make no message. Send before you receive: a receive that is posted first lets the peer fill its
  /// link, and its leave for us to send then waits behind all of that.
  MPI_Request send(const std::byte* data, Index bytes, int to, int tag = 0) const {
    MPI_Request request = MPI_REQUEST_NULL;
    if (bytes > 0)
      check_mpi(MPI_Isend(data, narrow<int>(bytes), MPI_BYTE, to, tag, comm_.get(), &request), "MPI_Isend");
    return request;
  }

  MPI_Request receive(std::byte* data, Index bytes, int from, int tag = 0) const {
    MPI_Request request = MPI_REQUEST_NULL;
    if (bytes > 0)
      check_mpi(MPI_Irecv(data, narrow<int>(bytes), MPI_BYTE, from, tag, comm_.get(), &request), "MPI_Irecv");
    return request;
  }
  // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

  void complete(std::span<MPI_Request> requests) const {
    const auto waiting = comm_.monitor()->wait();
    wait_all(requests);
  }

  /// Returns when the bytes have arrived.
  void copy(const Endpoint& at, const std::byte* from, std::byte* to, Index bytes) {
    if (from == to || bytes == 0) return;
    at.device->copy_bytes(Queue::comm, from, to, bytes);
    drain(at);
  }

  /// Waits for the worker's comm queue.
  void drain(const Endpoint& at) {
    auto& event = events_[at.worker];
    if (!event) event = at.device->make_event();
    event->record(Queue::comm);
    while (!event->wait_for(1)) {
    }
  }

 private:
  const Communicator& comm_;
  std::map<int, std::unique_ptr<Event>> events_;
};

}  // namespace gridgemm::detail
