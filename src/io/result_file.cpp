#include "io/result_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>

#include "io/attributes.hpp"
#include "io/first_rank.hpp"
#include "io/inspect.hpp"
#include "io/parallel_file.hpp"
#include "io/selection.hpp"

namespace gridgemm::detail::io {
namespace {

/// Large matrices start on a boundary that suits pages and the usual stripes.
constexpr Index aligned_from = 16 * MiB;
constexpr Index alignment = MiB;

/// Bytes of a file that holds only these, at most. Bad input if none can.
Index file_bytes(std::span<const NewDataset> datasets) {
  Index bytes = 63 * KiB;
  for (const auto& [name, folding, type] : datasets) {
    const auto& [extents, rows, cols] = folding;
    if (rows < 0 || cols < 0 || rows > (max_elements - bytes / 16) / std::max<Index>(cols, 1))
      throw bad_input("a file cannot hold a {}x{} matrix", rows, cols);
    const Index values = rows * cols * size_of(type);
    bytes += values + KiB + 4 * std::ssize(name) + (values >= aligned_from ? alignment : 0);
  }
  return bytes;
}

/// Makes the file whole but for the values, so that the ranks write no metadata.
void lay_out(const fs::path& path, const Target& target, std::span<const NewDataset> datasets, Pulse& pulse) {
  const Id access = scratch_access();
  check(H5Pset_alignment(access.get(), aligned_from, alignment), "H5Pset_alignment");
  Id file = own(H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, access.get()), "H5Fcreate");
  reserve_space(path, file_bytes(datasets));

  const Id links = link_creation();
  if (target.group)
    own(H5Gcreate2(file.get(), target.dataset.c_str(), links.get(), H5P_DEFAULT, H5P_DEFAULT), "H5Gcreate2");
  const Id creation = own(H5Pcreate(H5P_DATASET_CREATE), "H5Pcreate");
  check(H5Pset_alloc_time(creation.get(), H5D_ALLOC_TIME_EARLY), "H5Pset_alloc_time");
  check(H5Pset_fill_time(creation.get(), H5D_FILL_TIME_NEVER), "H5Pset_fill_time");
  for (const auto& [name, folding, type] : datasets) {
    own(H5Dcreate2(file.get(), member_path(target.dataset, name).c_str(), stored_type(type).get(),
                   space_of(folding.extents).get(), links.get(), creation.get(), H5P_DEFAULT),
        "H5Dcreate2");
    pulse.beat();
  }
  close_file(std::move(file));
}

/// Whether an earlier run laid the file out alike. One that was cut short gets its length back.
bool can_take_up(const fs::path& path, const std::string& dataset, const NewDataset& wanted, Index bytes) {
  try {
    if (Index(fs::file_size(path)) < bytes) fs::resize_file(path, bytes);
    Id file = open_to_write(path);
    const Description found = inspect(file.get(), dataset);
    close_file(std::move(file));
    return found.extents == wanted.folding.extents && found.element.natural == wanted.type;
  } catch (const std::exception& error) {
    if (is_disk_error(error.what())) throw;
    return false;
  }
}

}  // namespace

ResultFile::ResultFile(const Communicator& comm, const std::string& typed,
                       std::span<const NewDataset> datasets, bool group, bool overwrite,
                       std::optional<OutputMatrix::Resumable> resumable)
    : comm_(comm), resumable_(std::move(resumable)) {
  ParallelFile::close_abandoned(comm);
  on_first_rank(comm, [&] {
    name_ = output_name(typed);
    about(name_.text(), [&] { prepare(datasets, group, overwrite); });
  });
  name_ = {comm.broadcast(name_.file), comm.broadcast(name_.dataset)};
  path_ = comm.broadcast(path_);
  const bool one_node = comm.node().size() == comm.size();
  on_each_rank([&] {
    bytes_ = file_bytes(datasets);
    // Without MPI-IO's locks, two clients of a network file system can undo each other's writes to one page.
    if (!one_node && !ParallelFile::suits(comm, path_))
      throw bad_input(
          "several nodes cannot write to a path that is very long or has a colon; choose another");
    if (!fs::exists(path_)) throw bad_input("its folder is not on a file system that all ranks share");
    descriptor_ = open_descriptor(path_, O_RDWR);  // a collective open hangs if it fails on some ranks only
  });
}

void ResultFile::prepare(std::span<const NewDataset> datasets, bool group, bool overwrite) {
  const Index size = file_bytes(datasets);
  target_ = {resolve_target(name_.file), name_.dataset, overwrite, group};
  const Placing placing = plan_placing(target_);
  if (!resumable_) scratch_ = std::make_unique<Scratch>(target_.file);
  path_ = (resumable_ ? resumable_->folder : scratch_->folder()) / "result.h5";
  const bool taken_up =
      resumable_ && resumable_->has_values && can_take_up(path_, name_.dataset, datasets.front(), size);
  if (!taken_up) fs::remove(path_);
  fs::remove(merged_path(path_));
  require_space(target_.file.parent_path(), (taken_up ? 0 : size) + space_to_place(target_, placing, size));
  if (!taken_up) lay_out(path_, target_, datasets, *comm_.pulse());
}

void ResultFile::on_each_rank(const std::function<void()>& work) const {
  comm_.agree([&] { about(name_.text(), work); });
}

void ResultFile::start_sync() {
  on_each_rank([&] {
    if (syncing_.valid() && syncing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    if (syncing_.valid()) syncing_.get();
    syncing_ = std::async(std::launch::async, [descriptor = descriptor_.get()] {
      check_posix(fdatasync(descriptor), "write the result to the disk");
    });
  });
}

void ResultFile::finish_sync() {
  const auto writing = comm_.pulse()->expect_writing(bytes_);
  on_each_rank([&] {
    if (syncing_.valid()) syncing_.get();
  });
}

void ResultFile::discard() noexcept {
  std::error_code ignored;
  if (!resumable_) fs::remove_all(path_.parent_path(), ignored);
}

void ResultFile::commit(const Draft::Attributes& provenance) {
  descriptor_ = {};
  on_first_rank(comm_, [&] {
    if (std::exchange(committed_, true)) throw failure("{}: commit() has already run", name_.text());
    const auto scratch = std::move(scratch_);
    try {
      about(name_.text(), [&] {
        attach(path_, name_.dataset, provenance);
        const auto lock = await_turn();
        const auto writing = comm_.pulse()->expect_writing(2 * bytes_ + version_of(target_.file)[1]);
        place(path_, target_);
      });
    } catch (const std::exception& error) {
      if (!scratch || !fs::exists(path_)) throw;
      throw failure("{}. The result is kept in {}", error.what(), scratch->keep(path_).string());
    }
  });
}

// Other jobs may take any time to put their results in the same file.
Handle<int> ResultFile::await_turn() const {
  const auto queueing = comm_.pulse()->expect(HUGE_VAL);
  return lock_target(target_.file);
}

}  // namespace gridgemm::detail::io
