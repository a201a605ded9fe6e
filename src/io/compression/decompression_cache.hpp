#pragma once

#include <optional>

#include "io/commit/scratch.hpp"
#include "io/dataset/boxes.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail::io {

/// A temporary file that all ranks write, and then read. It holds the decoded values of datasets piece after
/// piece, so that a piece is written in one stretch whatever its shape.
class DecompressionCache {
 public:
  /// Where one dataset lies.
  struct Region {
    Boxes pieces;
    Index element_bytes = 0;
    Index start = 0;
  };

  /// Collective, as are open() and finish(). `comm` must outlive this.
  explicit DecompressionCache(const Communicator& comm);
  DecompressionCache(const DecompressionCache&) = delete;
  DecompressionCache& operator=(const DecompressionCache&) = delete;
  ~DecompressionCache();

  Region add(const Boxes& pieces, Index element_bytes);

  /// Makes room for the regions beside the file of the matrix `beside`, and leaves `spare_bytes` free there.
  void open(const std::string& beside, Index spare_bytes);

  /// `values` follow the first `skipped` elements of that piece.
  void write(const Region& region, Index piece, Index skipped, std::span<const std::byte> values) const;

  /// Lets every rank read what the others wrote.
  void finish();

  /// As Store::read, where the pages lie one below another.
  void read(const Region& region, const Runs& rows, const Runs& cols, std::byte* dense) const;

 private:
  [[nodiscard]] Index place_of(const Region& region, Index piece) const;

  const Communicator& comm_;
  bool one_node_;
  Index page_;  ///< two nodes must not write to the same one
  Index bytes_ = 0;
  fs::path path_;
  std::optional<Scratch> scratch_;  ///< on rank 0
  Handle<int> file_;
};

}  // namespace gridgemm::detail::io
