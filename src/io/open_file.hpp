#pragma once

#include "io/inspect.hpp"
#include "io/parallel_file.hpp"

namespace gridgemm::detail::io {

/// Whether a cache of that size can keep a row of the dataset's chunks; of a stack, all chunks of a page.
bool caches_all_it_wants(const Description& matrix, Index cache_bytes);

/// A file whose datasets this rank opens alone, as it needs them. Only the last one stays open, so that
/// thousands cost no more than one, and have one cache of chunks between them.
class OpenFile {
 public:
  explicit OpenFile(Id file, Index cache_bytes = 0) : own_(std::move(file)), cache_bytes_(cache_bytes) {}
  explicit OpenFile(std::shared_ptr<ParallelFile> file) : shared_(std::move(file)) {}

  [[nodiscard]] hid_t get() const { return shared_ ? shared_->get() : own_.get(); }

  /// Valid until another is asked for.
  hid_t dataset(const std::string& path, const Description& matrix);

  /// See Dataset::sweep.
  [[nodiscard]] Handle<int> sweep();

  /// Collective if the file is shared.
  void close();

 private:
  Id own_;
  std::shared_ptr<ParallelFile> shared_;
  Index cache_bytes_ = 0;
  std::string path_;
  Id dataset_;
};

}  // namespace gridgemm::detail::io
