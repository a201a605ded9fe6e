#pragma once

#include "backend/transport.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail {

/// Moves data with MPI, on the calling thread: each call waits for the comm queues and returns when its data
/// has arrived, while the compute queues go on. A GPU's data goes through its bounce buffer, so MPI need not
/// know CUDA, and workers may share a GPU. `comm` must outlive the transport.
std::unique_ptr<Transport> make_mpi_transport(const Communicator& comm, const WorkerMap& worker_map);

}  // namespace gridgemm::detail
