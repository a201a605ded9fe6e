#pragma once

#include "io/dataset/selection.hpp"
#include "io/hdf5/inspect.hpp"
#include "io/hdf5/links.hpp"
#include "io/hdf5/parallel_file.hpp"

namespace gridgemm::detail::io {

struct VirtualSource;

/// A file whose datasets this rank opens alone, as it needs them. Only the last one stays open, so that
/// thousands cost no more than one, and have one cache of chunks between them.
class OpenFile {
 public:
  explicit OpenFile(Id file) : own_(std::move(file)) {}
  explicit OpenFile(std::shared_ptr<ParallelFile> file) : shared_(std::move(file)) {}
  OpenFile(std::shared_ptr<const SourceFile> input, Index cache_bytes)
      : input_(std::move(input)), cache_bytes_(cache_bytes) {}

  [[nodiscard]] hid_t get() const {
    return input_ ? input_->id.get() : shared_ ? shared_->get() : own_.get();
  }

  /// Valid until another is asked for.
  hid_t dataset(const std::string& path);

  /// H5Dread, which may change the selections. It is bad input if a file that holds the values has changed.
  void read(const std::string& path, const Description& matrix, hid_t type, const Selection& spaces,
            std::byte* dense);

  /// Makes `reads`, and then throws bad input if this input or the dataset's raw files have changed.
  void read_unchanged(const Description& matrix, const std::function<void()>& reads) const;

  /// See Dataset::sweep.
  [[nodiscard]] Handle<int> sweep();

  /// Collective if the file is shared.
  void close();

 private:
  void turn_to(const std::string& path);
  hid_t dataset_with_cache(const Description& matrix, Index chunks);
  void read_virtual(const Description& matrix, hid_t type, const Selection& spaces, std::byte* dense);

  Id own_;
  std::shared_ptr<ParallelFile> shared_;
  std::shared_ptr<const SourceFile> input_;
  Index cache_bytes_ = 0;
  std::string path_;
  Id dataset_;
  Index cached_chunks_ = 0;                                            ///< that it was opened for
  std::map<const VirtualSource*, std::unique_ptr<OpenFile>> sources_;  ///< that the last read was near
};

}  // namespace gridgemm::detail::io
