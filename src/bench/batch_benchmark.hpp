#pragma once

#include "bench/benchmark.hpp"

namespace gridgemm::detail {

/// run_benchmark for a batch. A check that fails is thrown.
BenchmarkOutcome run_batch_benchmark(Context& context, const Benchmark& benchmark);

}  // namespace gridgemm::detail
