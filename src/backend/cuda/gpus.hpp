#pragma once

#include "backend/cuda_backend.hpp"

// What stands behind the members of CudaBackend.

namespace gridgemm::detail {

std::unique_ptr<Device> make_cuda_device(int gpu, NearMemory near);
std::unique_ptr<Transport> make_nccl_transport(const Communicator& comm, const WorkerMap& worker_map,
                                               const std::vector<Device*>& devices);
std::string nccl_version();
Ipc cuda_ipc();

}  // namespace gridgemm::detail
