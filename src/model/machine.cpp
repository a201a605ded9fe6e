#include "model/machine.hpp"

namespace gridgemm::detail {

double Machine::reader_bandwidth() const {
  constexpr double rate_of_a_thread = 5e9;
  constexpr int most_threads_per_worker = 16;
  return rate_of_a_thread * std::min(cores_per_rank, most_threads_per_worker * workers_per_rank);
}

Machine typical_gpu(int multiprocessors, int capability, int double_slowdown) {
  // Per multiprocessor. Cards whose FP64 is fast also have it on their tensor cores, and twice the 8-bit
  // rate.
  const bool data_centre = double_slowdown <= 2;
  const double f32 = multiprocessors * (capability <= 80 ? 0.17e12 : 0.394e12);
  double f64 = data_centre ? 58.0 / 52 * f32 : f32 / double_slowdown;
  double int8 = multiprocessors * (!data_centre ? 3.5e12 : capability <= 80 ? 4.5e12 : 10.7e12);
  if (data_centre && capability >= 100) {
    // Published for a B200, and not measured by us: DGEMM at 36 TFLOP/s, and at 177 through residues, which
    // cost about as much as 16 products of bytes.
    const double of_b200 = multiprocessors / 148.0;
    f64 = of_b200 * 36e12;
    int8 = of_b200 * 177e12 * 16;
  }
  return {.tensor_cores = capability >= 80,
          .flops = {f32, f64, f32, f64},
          .int8_ops = int8,
          .other_forms = 0.92,
          .depth_overhead = 80,
          .idle_area = 1.1e6,
          .granule = 32,
          .launch = 10e-6,
          .kernel_wait = 350e-6,
          .memory_bandwidth = 2.6e12,
          .collective_overhead = 1e6,
          .host = {50e9, 10e-6},
          .inside = {150e9, 15e-6},
          .between = {50e9, 20e-6},
          .file = {3e9, 100e-6},
          .file_system_bandwidth = 100e9};
}

Machine typical_cpu(int threads) {
  const double rate = 40e9 * threads;
  return {.cores_per_rank = threads,
          .flops = {2 * rate, rate, 2 * rate, rate},
          .int8_ops = rate,
          .other_forms = 1,
          .depth_overhead = 8,
          .granule = 4,
          .launch = 20e-6,
          .memory_bandwidth = 8e9,
          .host = {5e9, 1e-6},
          .inside = {4e9, 50e-6},
          .between = {5e9, 50e-6},
          .file = {2e9, 100e-6},
          .file_system_bandwidth = 100e9};
}

Machine in_turns(Machine gpu, int processes) {
  constexpr double context_switch = 135e-6;  // on an H200
  const double slowdown = double(processes) / gpu.turns;
  gpu.turns = processes;
  for (double& rate : gpu.flops) rate /= slowdown;
  for (double* rate : {&gpu.int8_ops, &gpu.memory_bandwidth, &gpu.host.bandwidth}) *rate /= slowdown;
  gpu.launch *= slowdown;
  gpu.collective_overhead = 0;
  gpu.inside = {gpu.memory_bandwidth / 2, 2 * context_switch * processes};
  return gpu;
}

Machine with_active(const Machine& machine, int workers) {
  return workers < machine.turns ? in_turns(machine, workers) : machine;
}

}  // namespace gridgemm::detail
