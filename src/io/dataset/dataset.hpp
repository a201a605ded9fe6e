#pragma once

#include "core/store.hpp"
#include "io/dataset/raw_array.hpp"
#include "io/dataset/selection.hpp"
#include "io/hdf5/open_file.hpp"

namespace gridgemm::detail::io {

/// Moves selections of one open dataset, in the file's own type.
///
/// Once the dataset is shared, a collective call goes through collective MPI-IO, which combines the ranks'
/// short stretches of the file into long ones. Stretches that are long already gain nothing from that and
/// would pay for two more copies, so then each rank moves its own, straight between the file and the caller's
/// buffer. So it is with a stack, whose rows take a call for each page that they cover in part.
class Dataset {
 public:
  /// `matrix` must outlive this.
  explicit Dataset(const Description& matrix) : matrix_(matrix) {}

  /// For this rank's own transfers. Other datasets may share `file`.
  void open_alone(std::shared_ptr<OpenFile> file, const std::string& dataset);

  /// Collective. The dataset must be contiguous, and `comm` must outlive this.
  void open_shared(const Communicator& comm, const fs::path& path, const std::string& dataset, bool writable);

  /// These threads then share an input's large reads, if its values lie in one piece.
  void read_with(std::shared_ptr<ThreadPool> threads) { threads_ = std::move(threads); }

  /// Collective.
  void close();

  /// Lets go of what this rank has open alone, and hears of no error.
  void abandon() { own_file_ = nullptr; }

  /// Bad input if a file that holds an input's values has changed since it was opened.
  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access access);
  void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access access);

  /// While the result lives, the cache keeps one chunk; and then it is emptied.
  [[nodiscard]] Handle<int> sweep() { return own_file_->sweep(); }

  [[nodiscard]] const Description& matrix() const { return matrix_; }
  [[nodiscard]] Index collective_transfers() const { return collective_transfers_; }

 private:
  /// H5Dread or H5Dwrite, `offset` bytes into the caller's buffer. It is collective unless `properties` is
  /// H5P_DEFAULT.
  using Move = std::function<void(const Selection& spaces, hid_t properties, Index offset)>;

  void validate(const Runs& rows, const Runs& cols) const;

  /// Bytes in each of the selection's stretches of the file, ends aside.
  [[nodiscard]] Index stretch(const Runs& rows, const Runs& cols) const;

  /// The least stretch() of any rank; unbounded if the ranks cannot combine theirs. Collective if `access`
  /// is.
  [[nodiscard]] Index shortest_stretch(const Runs& rows, const Runs& cols, Access access) const;

  [[nodiscard]] bool has_short_gaps(const Runs& cols) const;
  [[nodiscard]] Move reading_into(std::byte* dense) const;
  [[nodiscard]] Move writing_from(const std::byte* dense) const;

  /// False, with nothing read, unless it is such a read.
  bool read_raw(const Runs& rows, const Runs& cols, std::byte* dense);

  void read_together(const Runs& rows, const Runs& cols, std::byte* dense);
  void transfer_alone(const Runs& rows, const Runs& cols, const Move& move);
  void transfer_together(const Runs& rows, const Runs& cols, const Move& move);
  void write_together(const Runs& rows, const Runs& cols, const std::byte* dense);
  void write_in_turns(const Runs& rows, const Runs& cols, const std::byte* dense);

  /// Reads rectangles that span the wanted columns. Given a const array, it puts that in them and writes them
  /// back; otherwise it picks from them.
  template <class Byte>
  void transfer_through_bands(const Runs& rows, const Runs& cols, Byte* dense);

  const Description& matrix_;
  const Communicator* comm_ = nullptr;  ///< once shared
  fs::path path_;                       ///< likewise
  bool one_node_ = true;
  std::shared_ptr<OpenFile> own_file_;
  std::string name_;
  std::shared_ptr<ParallelFile> shared_file_;
  Id shared_dataset_;
  std::shared_ptr<ThreadPool> threads_;
  Index collective_transfers_ = 0;
};

}  // namespace gridgemm::detail::io
