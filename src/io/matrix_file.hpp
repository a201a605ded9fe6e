#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/store.hpp"
#include "io/folding.hpp"
#include "mpi/communicator.hpp"

// Matrices in HDF5 files. A matrix is named FILE[:DATASET]. A vector or a stack is folded into one.
//
// Unless its comment says otherwise, each call here is collective, and an error is thrown on all ranks.
// Destructors are not collective: what only all ranks together can close stays open until the same ranks next
// open or create a matrix, or until MPI_Finalize.

namespace gridgemm::detail {

namespace io {
class Dataset;
}

std::string hdf5_version();

struct Reading {
  Index cache_bytes = 0;      ///< for decoded chunks
  bool column_major = false;  ///< the order of a dataset that carries no marker
  bool may_narrow = false;    ///< the user has named a type, so values may be rounded to it
  bool as_mask = false;       ///< any value but zero and NaN is read as 1
};

/// What an input's file says of it.
struct Origin {
  Order order = Order::row_major;  ///< column-major: each matrix is stored as its transpose
  std::string producer;            ///< such as "MATLAB", if a marker gave that order
  std::string element;             ///< such as "i32"
};

/// How the readers of an output expect their matrices.
struct Convention {
  Order order = Order::row_major;
  bool matlab = false;  ///< which has no vectors and no scalars, so the extents must be two or three

  /// MATLAB's for a name that is or will be its file. Otherwise the user's choice.
  static Convention of_output(const Communicator& comm, const std::string& name, bool column_major);
};

struct Writing {
  bool overwrite = false;
  bool compress = false;
  Convention convention;  ///< only marked in the file: the caller has turned the values and the extents
};

/// What inputs and outputs share. They are row-major stores of the values as h5py shows them, whatever their
/// order means. Neither of these calls is collective.
class MatrixFile : public Store {
 public:
  /// FILE:/DATASET.
  [[nodiscard]] virtual std::string name() const = 0;

  /// How many reads and writes HDF5 says that it has made through collective MPI-IO.
  [[nodiscard]] virtual Index collective_transfers() const = 0;
};

/// A dataset that has been inspected and found to be a matrix.
class InputMatrix : public MatrixFile {
 public:
  /// Without a dataset, `name` means the file's only matrix. `comm` must outlive the result.
  static std::shared_ptr<InputMatrix> open(const Communicator& comm, const std::string& name,
                                           const Reading& reading = {});

  /// The Reading::cache_bytes that it may keep of decoded chunks; 0 if it has none. HDF5 needs one chunk in
  /// any case.
  [[nodiscard]] virtual Index cache_bytes() const = 0;

  [[nodiscard]] virtual const Extents& extents() const = 0;
  [[nodiscard]] virtual const Origin& origin() const = 0;

  /// FILE:/DATASET of the values themselves, whichever link or variable name() is.
  [[nodiscard]] virtual const std::string& home() const = 0;

  /// Whether it holds integers or booleans.
  [[nodiscard]] virtual bool integral() const = 0;

  /// Presents it as another Folding than Folding::of() gives. Once that is settled, asking for a different
  /// one is bad input. Not collective.
  virtual void fold(Index rows, Index cols) = 0;

  /// Makes read() deliver `type`. Until then it delivers the file's own type, and f64 for integers.
  /// Dropping an imaginary part is bad input.
  virtual void read_as(Type type) = 0;

  /// For io/decoding.hpp.
  [[nodiscard]] virtual io::Dataset& dataset() = 0;
};

/// What a name leads to: a dataset, or the datasets in a group. A group's members have one cache between
/// them, and each rank reads them on its own.
struct InputSet {
  static InputSet open(const Communicator& comm, const std::string& name, const Reading& reading = {});

  std::string name;
  std::string home;  ///< as InputMatrix::home()
  bool group = false;
  std::map<std::string, std::shared_ptr<InputMatrix>> members;  ///< a lone dataset's name is empty
};

/// A result on its way into a file. Nothing appears or changes under the file's name until commit();
/// destroying it before that removes what was written.
class Draft {
 public:
  using Attributes = std::vector<std::pair<std::string, std::string>>;

  virtual ~Draft() = default;

  /// Removes what was written, unless it is resumable, before a job is aborted. Any one rank may call it.
  virtual void discard() noexcept = 0;

  /// Attaches `provenance` (rank 0's counts) and puts the result in place, in one atomic step.
  /// It can then no longer be read or written.
  virtual void commit(const Attributes& provenance) = 0;
};

class OutputMatrix : public MatrixFile, public Draft {
 public:
  /// Where to build a result that outlives its job, and whether to take up the values that are there.
  struct Resumable {
    std::filesystem::path folder;
    bool has_values = false;
  };

  /// Without a dataset, `name` means C. Whatever would stop commit(), such as a dataset of that name without
  /// `overwrite`, is found here, before any work. read() returns what was written, once flush() has run.
  /// `comm` must outlive the result.
  static std::shared_ptr<OutputMatrix> create(const Communicator& comm, const std::string& name,
                                              const Folding& folding, Type type, const Writing& writing,
                                              const std::optional<Resumable>& resumable = {});

  /// Makes what was written durable, on a thread of its own. The first does nothing while the last is under
  /// way. An error is thrown by the next of these two, or by commit().
  virtual void start_sync() = 0;
  virtual void finish_sync() = 0;
};

struct NewDataset {
  std::string name;
  Folding folding;
  Type type = Type::f64;
};

/// Like an OutputMatrix. With `overwrite` it replaces a dataset, or a group that holds only datasets.
class OutputGroup : public Draft {
 public:
  static std::shared_ptr<OutputGroup> create(const Communicator& comm, const std::string& name,
                                             std::span<const NewDataset> members, const Writing& writing);

  /// Each rank reads and writes it on its own. Its flush() is that of all members. Not collective.
  [[nodiscard]] virtual std::shared_ptr<Store> member(Index number) = 0;
};

/// A text that commit() attached to the dataset of that name; empty if there is none to be read.
std::string input_attribute(const Communicator& comm, const std::string& name, const char* key);
std::string output_attribute(const Communicator& comm, const std::string& name, const char* key);

}  // namespace gridgemm::detail
