#pragma once

#include <string>
#include <utility>
#include <vector>

#include "backend/ipc.hpp"
#include "platform/communicator.hpp"

// The CUDA back end is a module, libgridgemm_cuda-VERSION.so, that is loaded only where there is a driver.
// Merely loading NVIDIA's libraries takes 200 MiB and a noticeable time, which a run on the CPU should not
// pay.

namespace gridgemm::detail {

struct Gpu {
  std::string model;
  std::string uuid;
  int multiprocessors = 0;
  int memory_rate = 0;      ///< at its peak, in GB/s
  int capability = 0;       ///< such as 90 for 9.0
  int double_slowdown = 0;  ///< how many times slower FP64 is than FP32, without tensor cores
  std::string pci_address;  ///< as /sys names it
};

struct VisibleGpus {
  std::vector<Gpu> gpus;
  std::string why_none;
  int current = -1;           ///< the one that the calling thread is using, if it uses any
  int lowest_capability = 0;  ///< that this build has kernels for
};

/// While its result lives, the calling thread's new host memory is near a GPU.
using NearMemory = std::function<Handle<int>()>;

/// The module's entry points.
struct CudaBackend {
  VisibleGpus (*visible_gpus)();
  std::vector<std::pair<std::string, std::string>> (*versions)();
  std::unique_ptr<Device> (*make_device)(int gpu, NearMemory near);

  /// `devices` are this rank's, from make_device. They and `comm` must outlive the transport.
  std::unique_ptr<Transport> (*make_transport)(const Communicator& comm, const WorkerMap& worker_map,
                                               const std::vector<Device*>& devices);
  Ipc (*ipc)();
};

}  // namespace gridgemm::detail
