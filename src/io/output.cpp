#include <fcntl.h>

#include "io/dataset.hpp"
#include "io/first_rank.hpp"
#include "io/matrix_file.hpp"
#include "io/naming.hpp"
#include "io/placing.hpp"
#include "io/scratch.hpp"

namespace gridgemm::detail {
namespace io {
namespace {

/// Raised when a reader of the last format could misread a new file; see docs/files.md.
constexpr int format_version = 1;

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

void attach(const fs::path& path, const std::string& dataset, const OutputMatrix::Attributes& provenance) {
  Id file = open_to_write(path);
  const Id scalar = own(H5Screate(H5S_SCALAR), "H5Screate");
  const auto set = [&](const char* key, hid_t type, const void* value) {
    const Id attribute = own(H5Acreate_by_name(file.get(), dataset.c_str(), key, type, scalar.get(),
                                               H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                             "H5Acreate_by_name");
    check(H5Awrite(attribute.get(), type, value), "H5Awrite");
  };
  set("gridgemm_format", H5T_NATIVE_INT, &format_version);

  const Id text = own(H5Tcopy(H5T_C_S1), "H5Tcopy");
  check(H5Tset_size(text.get(), H5T_VARIABLE), "H5Tset_size");
  check(H5Tset_cset(text.get(), H5T_CSET_UTF8), "H5Tset_cset");
  for (const auto& [key, value] : provenance) {
    const char* letters = value.c_str();
    set(key.c_str(), text.get(), static_cast<const void*>(&letters));
  }
  close_file(std::move(file));
}

class Output final : public OutputMatrix {
 public:
  Output(const Communicator& comm, const std::string& typed, Index rows, Index cols, Type type,
         bool overwrite)
      : comm_(comm) {
    on_first_rank(comm, [&] {
      name_ = split_name(typed);
      if (name_.dataset.empty()) name_.dataset = "/C";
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
      open_descriptor(path_, O_RDWR);  // a collective open hangs if it fails on some ranks only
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

  void discard() noexcept override {
    std::error_code ignored;
    fs::remove_all(path_.parent_path(), ignored);
  }

  // Closing and opening makes writes visible as H5Fflush does, but does not wait for a local disk.
  void flush() override {
    if (comm_.size() == 1) return;
    close();
    open();
  }

  void commit(const Attributes& provenance) override {
    close();
    on_first_rank(comm_, [&] {
      if (!scratch_) throw failure("{}: commit() has already run", name());
      const auto scratch = std::move(scratch_);
      try {
        about(name(), [&] {
          attach(path_, name_.dataset, provenance);
          place(path_, target_);
        });
      } catch (const std::exception& error) {
        if (!fs::exists(path_)) throw;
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
    scratch_ = std::make_unique<Scratch>(target_.file);
    const Index bytes = file_bytes(rows * cols * size_of(type));
    require_space(target_.file.parent_path(), bytes + space_to_place(target_, placing, bytes));
    path_ = scratch_->folder() / "result.h5";
    lay_out(path_, name_.dataset, rows, cols, type);
  }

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
  MatrixName name_;
  Target target_;                     ///< on rank 0
  std::unique_ptr<Scratch> scratch_;  ///< on rank 0, until commit()
  fs::path path_;                     ///< of the temporary file
  Description matrix_;
  Dataset dataset_{matrix_};
};

}  // namespace
}  // namespace io

std::shared_ptr<OutputMatrix> OutputMatrix::create(const Communicator& comm, const std::string& name,
                                                   Index rows, Index cols, Type type, bool overwrite) {
  io::ParallelFile::close_abandoned(comm);
  return std::make_shared<io::Output>(comm, name, rows, cols, type, overwrite);
}

}  // namespace gridgemm::detail
