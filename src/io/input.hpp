#pragma once

#include <map>
#include <memory>
#include <optional>

#include "io/matrix_file.hpp"

namespace gridgemm::detail {

class ThreadPool;

namespace io {
class Dataset;
class Subarray;
struct Audience;
}  // namespace io

struct Reading {
  Index cache_bytes = 0;                ///< for decoded chunks
  std::optional<Order> order;           ///< of a dataset that carries no marker, if the user has given one
  bool may_narrow = false;              ///< the user has named a type, so values may be rounded to it
  bool as_mask = false;                 ///< any value but zero and NaN is read as 1
  std::shared_ptr<ThreadPool> readers;  ///< for values that lie in one piece; it may be null
};

/// What an input's file says of it.
struct Origin {
  Order order = Order::row_major;  ///< column-major: each matrix is stored as its transpose
  std::string producer;            ///< such as "MATLAB", if a marker gave that order
  std::string element;             ///< such as "i32"
};

/// A dataset that has been inspected and found to be a matrix.
class InputMatrix : public MatrixFile {
 public:
  /// Without a dataset, `name` means the file's only matrix. It may end in a slice. `comm` must outlive the
  /// result.
  static std::shared_ptr<InputMatrix> open(const Communicator& comm, const std::string& name,
                                           const Reading& reading = {});

  /// The Reading::cache_bytes that it may keep of decoded chunks; 0 if it has none. HDF5 needs one chunk in
  /// any case.
  [[nodiscard]] virtual Index cache_bytes() const = 0;

  [[nodiscard]] virtual const Extents& extents() const = 0;
  [[nodiscard]] virtual const Origin& origin() const = 0;

  /// Whether it holds integers or booleans.
  [[nodiscard]] virtual bool integral() const = 0;

  /// Presents it as another Folding than Folding::of() gives. Once that is settled, asking for a different
  /// one is bad input. Not collective.
  virtual void fold(Index rows, Index cols) = 0;

  /// Makes read() deliver `type`. Until then it delivers the file's own type, and f64 for integers.
  /// Dropping an imaginary part is bad input.
  virtual void read_as(Type type) = 0;

  /// Those of io/compression/decoding.hpp. The driver calls them here, so that it links without HDF5.
  [[nodiscard]] virtual bool decodes() = 0;
  virtual void decode_for_all(const Communicator& comm, const io::Audience& audience,
                              const std::function<void(double)>& progress) = 0;

  /// For the same header: the whole dataset, and the part of it that this is.
  [[nodiscard]] virtual io::Dataset& dataset() = 0;
  [[nodiscard]] virtual io::Subarray& subarray() = 0;
};

/// What a name leads to: a dataset, or the datasets in a group. A group's members have one cache between
/// them, and each rank reads them on its own.
struct InputSet {
  static InputSet open(const Communicator& comm, const std::string& name, const Reading& reading = {});

  std::string name;
  /// FILE:/PATH of the values themselves, whichever link or variable `name` is. A slice counts as a member of
  /// its dataset, so two homes are equal only for the same values.
  std::string home;
  bool group = false;
  std::map<std::string, std::shared_ptr<InputMatrix>> members;  ///< a lone dataset's name is empty
};

/// A text that PendingOutput::commit() attached to the dataset of that name; empty if there is none to be
/// read.
std::string input_attribute(const Communicator& comm, const std::string& name, const char* key);

}  // namespace gridgemm::detail
