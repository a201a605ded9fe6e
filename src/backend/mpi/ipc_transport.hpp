#pragma once

#include "backend/ipc.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail {

/// The MPI transport, for ranks of one worker each, with a short cut: ranks that can map each other's buffers
/// copy from device to device, and MPI carries only the addresses. It serves ranks that share a GPU, which
/// NCCL refuses. Collective. `comm` and `device` must outlive the transport.
std::unique_ptr<Transport> make_ipc_transport(const Communicator& comm, const WorkerMap& worker_map,
                                              Device& device, const Ipc& ipc);

}  // namespace gridgemm::detail
