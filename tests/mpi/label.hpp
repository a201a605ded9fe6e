#pragma once

#include <string>
#include <vector>

namespace gridgemm {

/// Labels suites whose tests hold on any workers: on GPUs, and on several in one rank. `mpi_tests
/// --label=gpu` runs those.
struct GpuLabel {
  GpuLabel(std::initializer_list<const char*> names) noexcept {
    suites().insert(suites().end(), names.begin(), names.end());
  }

  static std::vector<std::string>& suites() {
    static std::vector<std::string> all;
    return all;
  }
};

}  // namespace gridgemm
