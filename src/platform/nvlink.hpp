#pragma once

#include <string>

namespace gridgemm::detail {

/// A name for the GPUs that NVLink joins with this one across nodes, as in a GB200 NVL72. Empty if there are
/// none, or if NVML does not tell.
std::string nvlink_domain(const std::string& pci_address);

}  // namespace gridgemm::detail
