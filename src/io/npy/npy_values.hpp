#pragma once

#include "io/commit/scratch.hpp"
#include "io/dataset/raw_array.hpp"
#include "io/output.hpp"

namespace gridgemm::detail::io {

/// The values of a .npy file that all ranks write, each its own part.
class NpyValues {
 public:
  /// For one rank of `comm`: makes a file of `header` and room for `array`. If it may `take_up` one, it keeps
  /// the values of a file that has that header.
  static void lay_out(const Communicator& comm, const fs::path& path, const std::string& header,
                      const NewDataset& array, bool take_up);

  /// Collective. It opens nothing yet. The values start at `offset`.
  NpyValues(const Communicator& comm, fs::path path, Index offset, const NewDataset& array);

  /// None of these is collective. What a rank wrote before close(), another reads after its next open().
  void open();
  void close();
  void read(const Runs& rows, const Runs& cols, std::byte* dense) const;
  void write(const Runs& rows, const Runs& cols, const std::byte* dense) const;

 private:
  [[nodiscard]] RawArray array() const;
  [[nodiscard]] Handle<int> lock() const;

  ProgressMonitor& monitor_;
  bool one_node_;
  fs::path path_;
  Index offset_;
  Folding folding_;
  Index element_bytes_;
  Handle<int> descriptor_;
  bool needs_locks_ = false;
};

}  // namespace gridgemm::detail::io
