#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <future>

#include "io/attributes.hpp"
#include "io/dataset.hpp"
#include "io/first_rank.hpp"
#include "io/matrix_file.hpp"
#include "io/naming.hpp"
#include "io/placing.hpp"
#include "io/scratch.hpp"

namespace gridgemm::detail {
namespace io {
namespace {

/// Large matrices start on a boundary that suits pages and the usual stripes.
constexpr Index aligned_from = 16 * MiB;
constexpr Index alignment = MiB;

/// Bytes of a file that holds only this many bytes of values, at most.
Index file_bytes(Index values) { return values + 64 * KiB + (values >= aligned_from ? alignment : 0); }

/// Makes the file whole but for the values, so that the ranks write no metadata.
void lay_out(const fs::path& path, const std::string& dataset, Index rows, Index cols, Type type) {
  const Id access = scratch_access();
  check(H5Pset_alignment(access.get(), aligned_from, alignment), "H5Pset_alignment");
  Id file = own(H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, access.get()), "H5Fcreate");
  reserve_space(path, file_bytes(rows * cols * size_of(type)));

  const Id creation = own(H5Pcreate(H5P_DATASET_CREATE), "H5Pcreate");
  check(H5Pset_alloc_time(creation.get(), H5D_ALLOC_TIME_EARLY), "H5Pset_alloc_time");
  check(H5Pset_fill_time(creation.get(), H5D_FILL_TIME_NEVER), "H5Pset_fill_time");
  own(H5Dcreate2(file.get(), dataset.c_str(), stored_type(type).get(), matrix_space(rows, cols).get(),
                 link_creation().get(), creation.get(), H5P_DEFAULT),
      "H5Dcreate2");
  close_file(std::move(file));
}

/// Whether an earlier run laid the file out alike. One that was cut short gets its length back.
bool can_take_up(const fs::path& path, const std::string& dataset, Index rows, Index cols, Type type) {
  try {
    const Index bytes = file_bytes(rows * cols * size_of(type));
    if (Index(fs::file_size(path)) < bytes) fs::resize_file(path, bytes);
    Id file = open_to_write(path);
    const Description found = inspect(file.get(), dataset);
    close_file(std::move(file));
    return found.rows == rows && found.cols == cols && found.element.natural == type;
  } catch (const std::exception& error) {
    if (is_disk_error(error.what())) throw;
    return false;
  }
}

class Output final : public OutputMatrix {
 public:
  Output(const Communicator& comm, const std::string& typed, Index rows, Index cols, Type type,
         bool overwrite, std::optional<Resumable> resumable)
      : comm_(comm), resumable_(std::move(resumable)) {
    on_first_rank(comm, [&] {
      name_ = output_name(typed);
      about(name(), [&] { prepare(rows, cols, type, overwrite); });
    });
    name_ = {comm.broadcast(name_.file), comm.broadcast(name_.dataset)};
    path_ = comm.broadcast(path_);
    const bool one_node = comm.node().size() == comm.size();
    on_each_rank([&] {
      // Without MPI-IO's locks, two clients of a network file system can undo each other's writes to one
      // page.
      if (!one_node && !ParallelFile::suits(comm, path_)) {
        throw bad_input(
            "several nodes cannot write to a path that is very long or has a colon; choose another");
      }
      if (!fs::exists(path_)) throw bad_input("its folder is not on a file system that all ranks share");
      descriptor_ = open_descriptor(path_, O_RDWR);  // a collective open hangs if it fails on some ranks only
      matrix_ = {rows, cols, {stored_type(type), {}, size_of(type), type}};
    });
    open();
  }

  [[nodiscard]] std::string name() const override { return name_.text(); }
  [[nodiscard]] Index collective_transfers() const override { return dataset_.collective_transfers(); }

  [[nodiscard]] Header header() const override {
    return {matrix_.rows, matrix_.cols, matrix_.element.natural, Order::row_major, matrix_.element.bytes};
  }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access access) override {
    about(name(), [&] { dataset_.read(rows, cols, dense, access); });
  }

  void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access access) override {
    about(name(), [&] { dataset_.write(rows, cols, dense, access); });
  }

  void start_sync() override {
    on_each_rank([&] {
      if (syncing_.valid() && syncing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
      if (syncing_.valid()) syncing_.get();
      syncing_ = std::async(std::launch::async, [descriptor = descriptor_.get()] {
        check_posix(fdatasync(descriptor), "write the result to the disk");
      });
    });
  }

  void finish_sync() override {
    const auto writing = comm_.pulse()->expect_writing(bytes());
    on_each_rank([&] {
      if (syncing_.valid()) syncing_.get();
    });
  }

  void discard() noexcept override {
    std::error_code ignored;
    if (!resumable_) fs::remove_all(path_.parent_path(), ignored);
  }

  // Closing and opening makes writes visible as H5Fflush does, but does not wait for a local disk.
  void flush() override {
    if (comm_.size() == 1) return;
    close();
    open();
  }

  void commit(const Attributes& provenance) override {
    finish_sync();
    close();
    descriptor_ = {};
    on_first_rank(comm_, [&] {
      if (std::exchange(committed_, true)) throw failure("{}: commit() has already run", name());
      const auto scratch = std::move(scratch_);
      try {
        about(name(), [&] {
          attach(path_, name_.dataset, provenance);
          const auto lock = await_turn();
          const auto writing = comm_.pulse()->expect_writing(2 * bytes() + version_of(target_.file)[1]);
          place(path_, target_);
        });
      } catch (const std::exception& error) {
        if (!scratch || !fs::exists(path_)) throw;
        throw failure("{}. The result is kept in {}", error.what(), scratch->keep(path_).string());
      }
    });
  }

 private:
  void prepare(Index rows, Index cols, Type type, bool overwrite) {
    if (rows < 0 || cols < 0 || rows > max_elements / std::max<Index>(cols, 1)) {
      throw bad_input("a file cannot hold a {}x{} matrix", rows, cols);
    }
    target_ = {resolve_target(name_.file), name_.dataset, overwrite};
    const Placing placing = plan_placing(target_);
    if (!resumable_) scratch_ = std::make_unique<Scratch>(target_.file);
    path_ = (resumable_ ? resumable_->folder : scratch_->folder()) / "result.h5";
    const bool taken_up =
        resumable_ && resumable_->has_values && can_take_up(path_, name_.dataset, rows, cols, type);
    if (!taken_up) fs::remove(path_);
    fs::remove(merged_path(path_));
    const Index size = file_bytes(rows * cols * size_of(type));
    require_space(target_.file.parent_path(), (taken_up ? 0 : size) + space_to_place(target_, placing, size));
    if (!taken_up) lay_out(path_, name_.dataset, rows, cols, type);
  }

  /// Other jobs may take any time to put their results in the same file.
  [[nodiscard]] Handle<int> await_turn() const {
    const auto queueing = comm_.pulse()->expect(HUGE_VAL);
    return lock_target(target_.file);
  }

  [[nodiscard]] Index bytes() const { return matrix_.rows * matrix_.cols * matrix_.element.bytes; }

  void on_each_rank(const std::function<void()>& work) const {
    comm_.agree([&] { about(name(), work); });
  }

  void open() {
    on_each_rank([&] {
      if (ParallelFile::suits(comm_, path_)) {
        dataset_.open_shared(comm_, path_, name_.dataset, true);
      } else {
        dataset_.open_alone(open_to_write(path_), name_.dataset);
      }
    });
  }

  void close() {
    on_each_rank([&] { dataset_.close(); });
  }

  const Communicator& comm_;
  std::optional<Resumable> resumable_;
  MatrixName name_;
  Target target_;                     ///< on rank 0
  std::unique_ptr<Scratch> scratch_;  ///< on rank 0, until commit()
  fs::path path_;                     ///< of the temporary file
  Handle<int> descriptor_;
  std::future<void> syncing_;
  bool committed_ = false;
  Description matrix_;
  Dataset dataset_{matrix_};
};

}  // namespace
}  // namespace io

std::shared_ptr<OutputMatrix> OutputMatrix::create(const Communicator& comm, const std::string& name,
                                                   Index rows, Index cols, Type type, bool overwrite,
                                                   const std::optional<Resumable>& resumable) {
  io::ParallelFile::close_abandoned(comm);
  return std::make_shared<io::Output>(comm, name, rows, cols, type, overwrite, resumable);
}

}  // namespace gridgemm::detail
