#pragma once

#include <variant>

#include "kernels/residue/statistics.hpp"
#include "kernels/scan/row_hash.hpp"
#include "kernels/scan/row_sum.hpp"

namespace gridgemm::detail::kernels {

/// A pass that boils each row of a matrix down to a Result. A Result starts as zero bytes, and has
/// `add(element, input)` and `merge(other)`. There is an input for each column. If `Result::has_row_input`,
/// there is also one for each row, which `start(input)` takes first, and the columns' may be left out to mean
/// zeros.
template <class Result>
struct ScanFor {
  using Input = typename Result::Input;
  const Input* inputs = nullptr;
  Result* results = nullptr;
  const int* row_inputs = nullptr;

  [[nodiscard]] GRIDGEMM_SHARED Result start([[maybe_unused]] Index row) const {
    Result result;
    if constexpr (Result::has_row_input) result.start(row_inputs[row]);
    return result;
  }

  [[nodiscard]] GRIDGEMM_SHARED Input input(Index col) const {
    return Result::has_row_input && inputs == nullptr ? Input{} : inputs[col];
  }
};

using RowScan = std::variant<ScanFor<RowStatistics>, ScanFor<RowHash>, ScanFor<RowSum>>;

}  // namespace gridgemm::detail::kernels
