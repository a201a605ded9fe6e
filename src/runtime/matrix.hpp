#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/mask.hpp"
#include "core/scalar.hpp"
#include "core/store.hpp"
#include "layout/operand.hpp"

namespace gridgemm::detail {

class Team;
class Worker;

/// A distributed matrix, or a view of one. Copies share the elements, which live as long as any copy does.
/// In memory, each worker's tiles are one array, as in ScaLAPACK.
class Matrix {
 public:
  Matrix() = default;

  /// On the devices or in pinned host memory, as `operand` says, with undefined values. Collective.
  static Matrix allocate(Team& team, const Operand& operand, Type type);

  /// The caller's arrays, one for each of this rank's workers. They must outlive the result.
  static Matrix wrap(const Operand& operand, Type type, int first_worker, std::vector<View> shares);

  /// The store's matrix. The layout says which worker reads or writes which part.
  static Matrix in_store(std::shared_ptr<Store> store, const Distribution& layout);

  [[nodiscard]] const Operand& operand() const { return operand_; }
  [[nodiscard]] const Distribution& layout() const { return operand_.layout; }
  [[nodiscard]] Residence residence() const { return operand_.residence; }
  [[nodiscard]] Order order() const { return operand_.order; }
  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] Index rows() const { return layout().rows.extent; }
  [[nodiscard]] Index cols() const { return layout().cols.extent; }

  [[nodiscard]] Matrix transposed() const;
  [[nodiscard]] Matrix conjugated() const;
  [[nodiscard]] Matrix with(Op op) const;
  [[nodiscard]] Matrix sub(Index row, Index col, Index row_count, Index col_count) const;

  /// The same, of ranges.
  [[nodiscard]] Matrix sub(const Runs& down, const Runs& across) const {
    return sub(down.start, across.start, down.count, across.count);
  }
  [[nodiscard]] Matrix row_range(const Runs& range) const { return sub(range.start, 0, range.count, cols()); }

  /// A view of one triangle, which reads as zeros outside it and is not written there. Only load() and
  /// store() of staging.hpp know of the mask, so it must stream through those.
  [[nodiscard]] Matrix masked(Triangle triangle, OnDiagonal diagonal) const;
  [[nodiscard]] Matrix unmasked() const;
  [[nodiscard]] const std::optional<Mask>& mask() const { return mask_; }

  /// Whether kernels should work on its view()s.
  [[nodiscard]] bool resident() const { return residence() == Residence::device && !mask_; }

  /// Of a matrix in memory: these global rows and columns, which the worker must own.
  [[nodiscard]] View view(const Worker& worker, const Runs& some_rows, const Runs& some_cols) const;

  /// The arrays of this rank's workers, not conjugated; none for a file. And the first of them, as it is
  /// read.
  [[nodiscard]] const std::vector<View>& shares() const { return shares_; }
  [[nodiscard]] View first_share() const;

  // Of a matrix in a store. `dense` is in order(), and is not conjugated.
  [[nodiscard]] const std::shared_ptr<Store>& store() const { return store_; }
  [[nodiscard]] Matrix through(std::shared_ptr<Store> other) const;
  [[nodiscard]] Matrix laid_out(const Distribution& other) const;
  void read(const Runs& some_rows, const Runs& some_cols, std::byte* dense) const;
  void write(const Runs& some_rows, const Runs& some_cols, const std::byte* dense) const;
  void expect_write(const Share& part) const;

 private:
  [[nodiscard]] Share in_store_terms(const Runs& some_rows, const Runs& some_cols) const;

  Operand operand_;
  Type type_ = Type::f64;
  std::optional<Mask> mask_;

  int first_worker_ = 0;
  std::vector<View> shares_;  ///< of this rank's workers
  std::shared_ptr<void> memory_;

  std::shared_ptr<Store> store_;
  Index row_ = 0;  ///< where this view starts in the store's matrix, or in its transpose
  Index col_ = 0;
  bool turned_ = false;
};

}  // namespace gridgemm::detail
