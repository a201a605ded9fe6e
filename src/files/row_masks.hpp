#pragma once

#include <map>
#include <span>

#include "io/input.hpp"
#include "runtime/memory_budget.hpp"

namespace gridgemm::detail {

/// The rows that masks keep. Each rank reads each mask once, on its own.
class RowMasks {
 public:
  explicit RowMasks(MemoryBudget& host_budget) : budget_(host_budget) {}

  /// The positions of the nonzeros in a mask of that length, for as long as this lives. NaN is bad input.
  std::span<const Index> kept(InputMatrix& mask, Index length);

  /// What the lists take of the budget.
  [[nodiscard]] Index bytes() const;

 private:
  struct List {
    Handle<Index> reservation;
    std::vector<Index> rows;
  };

  MemoryBudget& budget_;
  std::map<const InputMatrix*, List> lists_;
};

}  // namespace gridgemm::detail
