#pragma once

#include <type_traits>
#include <variant>

#include "kernels/residue/statistics.hpp"
#include "kernels/row_hash.hpp"
#include "kernels/row_sums.hpp"

namespace gridgemm::detail::kernels {

/// A pass that boils each row of a matrix down to a Result. A Result starts as zero bytes, and has
/// `add(element, input)` and `merge(other)`. There is an input for each row or for each column, as
/// `Result::input_by_row` says, unless Input is an empty type.
template <class Result>
struct ScanFor {
  using Input = typename Result::Input;
  const Input* inputs = nullptr;
  Result* results = nullptr;

  [[nodiscard]] GRIDGEMM_SHARED Input input(Index row, Index col) const {
    if constexpr (std::is_empty_v<Input>) {
      return {};
    } else {
      return inputs[Result::input_by_row ? row : col];
    }
  }
};

using RowScan = std::variant<ScanFor<RowSum>, ScanFor<RowRange>, ScanFor<RowSizes>, ScanFor<RowHash>>;

}  // namespace gridgemm::detail::kernels
