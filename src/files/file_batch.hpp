#pragma once

#include "driver/orientation.hpp"
#include "files/row_masks.hpp"
#include "gridgemm/gridgemm.hpp"

// From the datasets of one product to a batch, by core/shape_rules.hpp. Nothing here is collective.

namespace gridgemm::detail {

/// Null where there is none. All but `rows` deliver one type.
struct Datasets {
  std::shared_ptr<InputMatrix> a;
  std::shared_ptr<InputMatrix> b;
  std::shared_ptr<InputMatrix> c;
  std::shared_ptr<InputMatrix> inner;
  std::shared_ptr<InputMatrix> rows;
  std::shared_ptr<InputMatrix> result;  ///< one that exists, to be checked
  bool ends_of_chain = false;           ///< there are factors between a and b, so their k may differ
};

/// A batch whose matrices are in whole stores. Its result has none until write_to(), unless it exists.
struct FileBatch {
  Batch batch;
  NewDataset output;
  Orientation orientation;
  std::string extents;  ///< of the operands' datasets, in words

  void write_to(std::shared_ptr<Store> store) {
    batch.result = orientation.stack(std::move(store), output.type);
  }
};

/// `member` is its name in a group, or empty. Throws bad input, with both shapes, if any two do not fit.
FileBatch make_batch(const Datasets& datasets, const FileProduct& job, const Convention& convention,
                     const std::string& member, RowMasks& masks);

/// A chain's factors after their ops, which all deliver one type. Throws bad input that names any two
/// neighbours that do not fit. Only the ends may be vectors, and none a stack.
std::vector<Matrix> chain_factors(std::span<const std::shared_ptr<InputMatrix>> files,
                                  std::span<const Op> ops);

}  // namespace gridgemm::detail
