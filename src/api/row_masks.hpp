#pragma once

#include <map>
#include <span>

#include "engine/memory.hpp"
#include "io/matrix_file.hpp"

namespace gridgemm::detail {

/// The rows that masks keep. Each rank reads each mask once, on its own.
class RowMasks {
 public:
  explicit RowMasks(Ledger& host_ledger) : ledger_(host_ledger) {}

  /// The positions of the nonzeros in a mask of that length, for as long as this lives. NaN is bad input.
  std::span<const Index> kept(InputMatrix& mask, Index length);

  /// What the lists take of the ledger.
  [[nodiscard]] Index bytes() const;

 private:
  struct List {
    Handle<Index> charge;
    std::vector<Index> rows;
  };

  Ledger& ledger_;
  std::map<const InputMatrix*, List> lists_;
};

}  // namespace gridgemm::detail
