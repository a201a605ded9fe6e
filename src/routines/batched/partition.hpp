#pragma once

#include "routines/batched/source.hpp"

namespace gridgemm::detail {

/// One worker's part of a batch. It has only the sources that it needs.
struct WorkerPart {
  int worker = 0;
  Runs pages;
  Runs kept;  ///< a range of the result's rows, before any reduction
  Runs rows;  ///< the range of A's rows that they come from
  std::optional<Source> a;
  std::optional<Source> b;
  std::optional<Source> c;
  std::optional<Source> inner;
  std::optional<Source> result;

  /// Of one of those five buffers.
  [[nodiscard]] const std::optional<Source>& source(TileBuffer buffer) const {
    return *std::array{&a, &b, &c, &inner, &result}.at(std::size_t(buffer) - std::size_t(TileBuffer::a));
  }
};

/// Who does what in a batch. All ranks hold the same.
struct Partition {
  std::vector<WorkerPart> parts;  ///< one for each worker, or only one
  bool by_rows = false;           ///< each has all pages; under a reduction the first gets everyone's totals

  /// A worker gets whole pages: those that it owns, if the operands lie so. Where pages are too few, or a
  /// shared A is the bulk of the data, it gets some rows of all pages.
  static Partition among(int workers, const Batch& batch);
  static Partition all_for(int worker, const Batch& batch);
};

/// Copies, on single workers, of what they cannot reach where it is.
class LocalCopies {
 public:
  using Allocate = std::function<Matrix(const Operand&, Type)>;
  using Copy = std::function<void(const Matrix& from, const Matrix& to)>;

  /// Points the parts at the copies, and fills those of the operands. Collective, as are the two functions.
  /// A result that is `given` counts as an operand.
  LocalCopies(Partition& partition, Reduction reduce, bool given, const Allocate& allocate, Copy copy);

  /// Puts the results in place. Collective.
  void copy_back() const;

  /// The most that one worker has.
  [[nodiscard]] Index bytes() const { return bytes_; }

 private:
  Copy copy_;
  std::vector<std::pair<Matrix, Matrix>> results_;
  Index bytes_ = 0;
};

}  // namespace gridgemm::detail
