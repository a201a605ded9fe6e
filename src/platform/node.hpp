#pragma once

#include <filesystem>
#include <string>

#include "platform/communicator.hpp"
#include "platform/launcher.hpp"

namespace gridgemm::detail {

std::string host_name();

/// The first line of the MPI library's description of itself.
std::string mpi_version();

/// This process's number among the whole job's on its node, as the launcher gives it; failing that, its world
/// rank. It is not collective.
int rank_on_node();

/// A CUDA-aware MPICH makes GPU 0 current in MPI_Init, and most other MPIs derive from MPICH.
#ifdef OPEN_MPI
inline constexpr bool mpi_may_choose_a_gpu = false;
#else
inline constexpr bool mpi_may_choose_a_gpu = true;
#endif

/// Host memory that this process can still take: the least of what the system has available beside its cores
/// and what is left under each enclosing cgroup's limit. `root` is where /proc and /sys are found.
Index free_host_memory(const std::filesystem::path& root = "/");

/// Bytes per second that this node's network adapters carry each way by their nominal rates, or 0 if they
/// state none: those of its active InfiniBand ports, or of its fastest other interfaces if that is more.
double network_rate(const std::filesystem::path& root = "/");

}  // namespace gridgemm::detail
