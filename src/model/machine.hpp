#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "core/type.hpp"

namespace gridgemm::detail {

struct Link {
  double bandwidth = 0;  ///< bytes per second, one way
  double latency = 0;    ///< seconds
};

/// What the cost model knows of the hardware. Figures are for one worker unless they say otherwise.
struct Machine {
  bool tensor_cores = false;  ///< for tf32 and bf16
  int workers_per_node = 1;
  int workers_per_rank = 1;
  int cores_per_rank = 8;
  int turns = 1;          ///< workers that take turns on a GPU, whose rates below are a share of it
  Index memory = 0;       ///< that a plan may use, in bytes
  Index host_memory = 0;  ///< likewise

  std::array<double, 4> flops{};  ///< of a large GEMM in the NT form, by Type
  double int8_ops = 0;            ///< operations per second in a large GEMM of residues
  double other_forms = 1;         ///< the rate of NN, TN and TT, relative to that
  double depth_overhead = 0;      ///< reading and writing C costs a GEMM as much as this much more k
  double idle_area = 0;  ///< its last wave of tiles, part empty, costs as much as this many more entries of C
  Index granule = 1;     ///< a GEMM computes whole multiples of this many rows and columns
  double launch = 0;     ///< seconds per call
  double kernel_wait = 0;       ///< seconds until a small kernel gets to run beside a GEMM
  double memory_bandwidth = 0;  ///< bytes read plus bytes written, per second

  /// Links fill and drain, which costs a collective as much as this many more bytes.
  double collective_overhead = 0;

  Link host;     ///< between the worker and pinned host memory
  Link inside;   ///< between workers of one node
  Link between;  ///< a whole node's, to other nodes
  Link file;     ///< a whole node's, to storage

  /// Bytes per second between storage and all nodes together.
  double file_system_bandwidth = std::numeric_limits<double>::infinity();

  /// Bytes per second that a rank's threads read, however fast the storage is.
  [[nodiscard]] double reader_bandwidth() const;

  /// How much longer than at the full rate a GEMM takes, for a C of `area` entries.
  [[nodiscard]] double overhead(double area, double depth) const {
    return (1 + std::min(idle_area / area, 0.1)) * (1 + depth_overhead / depth);
  }
};

/// Bytes per second that all of a node's ranks together read from the page cache.
inline constexpr double page_cache_bandwidth = 36e9;

/// Round figures for a data-centre GPU and for `threads` CPU cores, without memory. A choice between plans
/// depends only on their ratios, and not much on those.
Machine typical_gpu(int multiprocessors = 132, int capability = 90, int double_slowdown = 2);
Machine typical_cpu(int threads);

/// What each of several processes has of a GPU on which they take turns, and copy from each other's memory.
/// `gpu` may itself be a share.
Machine in_turns(Machine gpu, int processes);

/// The rates of a plan that uses only that many workers, as idle ones take no turns.
Machine with_active(const Machine& machine, int workers);

}  // namespace gridgemm::detail
