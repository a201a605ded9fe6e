#pragma once

#include "bench/selftest.hpp"

// What `gridgemm selftest` tells a person. Each text is whole lines, but for the caveat.

namespace gridgemm::detail {

/// A sentence on why the run says nothing of several GPUs, or nothing.
std::string selftest_caveat(const Description& description);

/// For links that all delivered their bytes. Nothing if there are none.
std::string selftest_links(const std::vector<LinkTrial>& links);

/// The rates and their source, which is a measurement if `machine_file` is empty, and the table's head.
std::string selftest_heading(const WorkerRates& rates, const std::string& machine_file);

std::string selftest_row(const AlgorithmTrial& trial);

/// An empty line, and a hint if any algorithm was much slower than predicted.
std::string selftest_footing(const std::vector<AlgorithmTrial>& trials);

}  // namespace gridgemm::detail
