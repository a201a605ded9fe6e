#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "io/commit/lease.hpp"
#include "io/commit/update.hpp"
#include "io/matrix_file.hpp"

namespace gridgemm::detail {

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
  std::shared_ptr<const io::Update> update;  ///< from begin_update()
};

/// A result on its way into a file. Nothing appears or changes under the file's name until commit();
/// destroying it before that removes what was written.
class PendingOutput {
 public:
  using Attributes = std::vector<std::pair<std::string, std::string>>;

  virtual ~PendingOutput() = default;

  /// Removes what was written, unless it is resumable, before a job is aborted. Any one rank may call it.
  virtual void discard() noexcept = 0;

  /// Attaches `provenance` (rank 0's counts) and puts the result in place, durably and in one atomic step.
  /// It can then no longer be read or written.
  virtual void commit(const Attributes& provenance) = 0;
};

class OutputMatrix : public MatrixFile, public PendingOutput {
 public:
  /// Where to build a result that outlives its job, and whether to take up the values that are there.
  struct Resumable {
    std::filesystem::path folder;
    bool has_values = false;
    const io::Lease* lease = nullptr;  ///< rank 0's on the folder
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
class OutputGroup : public PendingOutput {
 public:
  static std::shared_ptr<OutputGroup> create(const Communicator& comm, const std::string& name,
                                             std::span<const NewDataset> members, const Writing& writing);

  /// Each rank reads and writes it on its own. Its flush() is that of all members. Not collective.
  [[nodiscard]] virtual std::shared_ptr<Store> member(Index number) = 0;
};

/// A text that commit() attached to the dataset of that name; empty if there is none to be read.
std::string output_attribute(const Communicator& comm, const std::string& name, const char* key);

}  // namespace gridgemm::detail
