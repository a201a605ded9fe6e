#include "io/commit/result_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "io/commit/amend.hpp"
#include "io/commit/carry_over.hpp"
#include "io/commit/interruption.hpp"
#include "io/commit/striping.hpp"
#include "io/compression/compress.hpp"
#include "io/first_rank.hpp"
#include "io/formats/foreign_target.hpp"
#include "io/formats/marks.hpp"
#include "io/hdf5/parallel_file.hpp"
#include "io/npy/npy_result.hpp"
#include "io/npy/npy_values.hpp"

namespace gridgemm::detail::io {

ResultFile::ResultFile(const Communicator& comm, const std::string& typed,
                       std::span<const NewDataset> datasets, bool group, const Writing& writing,
                       std::optional<OutputMatrix::Resumable> resumable)
    : comm_(comm),
      resumable_(std::move(resumable)),
      contents_{"", group, {datasets.begin(), datasets.end()}, writing.convention},
      compress_(writing.compress) {
  ParallelFile::close_abandoned(comm);
  on_first_rank(comm, [&] {
    name_ = output_name(typed);
    if (writing.update) name_.dataset = dataset_of(*writing.update);
    contents_.path = name_.dataset;
    about(name_.text(), [&] { prepare(writing); });
  });
  name_ = {comm.broadcast(name_.file), comm.broadcast(name_.dataset)};
  contents_.path = name_.dataset;
  path_ = comm.broadcast(path_);
  const bool one_node = comm.node().size() == comm.size();
  copied_ = comm.max(Index{copied_ && one_node}) == 1;
  on_each_rank([&] {
    bytes_ = file_bytes(contents_);
    // Without MPI-IO's locks, two clients of a network file system can undo each other's writes to one page.
    if (!one_node && !is_npy() && !ParallelFile::suits(comm, path_))
      throw bad_input(
          "several nodes cannot write to a path that is very long or has a colon; choose another");
    if (!fs::exists(path_)) throw bad_input("its folder is not on a file system that all ranks share");
    descriptor_ = open_descriptor(path_, O_RDWR);  // a collective open hangs if it fails on some ranks only
  });
}

void ResultFile::prepare(const Writing& writing) {
  const Index size = file_bytes(contents_);
  target_ = {resolve_target(name_.file),
             name_.dataset,
             writing.overwrite,
             contents_.group,
             contents_.convention.matlab,
             writing.update,
             resumable_ ? resumable_->lease : nullptr};
  if (is_npy()) return prepare_npy(writing);
  check_extension(name_.file, target_.file);
  contents_.netcdf = is_for_netcdf(name_.file, target_.file);
  const Placing placing = plan_placing(target_);
  copied_ = placing == Placing::merge || compresses();
  check_names(contents_);
  if (!resumable_) scratch_ = std::make_unique<Scratch>(target_.file);
  path_ = (resumable_ ? resumable_->folder : scratch_->folder()) / "result.h5";
  undo_amendments(path_);
  const bool taken_up = resumable_ && resumable_->has_values && can_take_up(path_, contents_);
  if (!taken_up) fs::remove(path_);
  fs::remove(compressed_path());
  fs::remove(merged_path(path_));
  const Index copy = compresses() ? compressed_bytes(contents_) : 0;
  require_space(target_.file.parent_path(),
                (taken_up ? 0 : size) + copy + space_to_place(target_, placing, std::max(size, copy)));
  // The ranks then write no metadata.
  const auto creation = [](const NewDataset& /*dataset*/) { return contiguous_creation(); };
  if (!taken_up && ParallelFile::suits(comm_, path_)) create_striped(path_, size);
  if (!taken_up) close_file(lay_out(path_, contents_, size, creation, *comm_.monitor()));
  set_aside_for_amending(path_, size);
}

void ResultFile::prepare_npy(const Writing& writing) {
  check_npy_result(contents_, writing, resumable_.has_value());
  plan_placing(target_);  // for its refusals
  copied_ = needs_interleaving(contents_);
  if (!resumable_) scratch_ = std::make_unique<Scratch>(target_.file);
  path_ = (resumable_ ? resumable_->folder : scratch_->folder()) / "result.npy";
  fs::remove(interleaved_path());
  NpyValues::lay_out(comm_, path_, npy_header_of(contents_), contents_.datasets.front(),
                     resumable_ && resumable_->has_values);
  if (copied_) require_space(target_.file.parent_path(), file_bytes(contents_));
}

bool ResultFile::compresses() const { return compress_ && is_compressible(contents_); }

void ResultFile::on_each_rank(const std::function<void()>& work) const {
  comm_.agree([&] { about(name_.text(), work); });
}

void ResultFile::require_own_folder() const {
  if (!resumable_) return;
  on_each_rank([&] {
    if (target_.folder != nullptr) target_.folder->require_held();
  });
}

void ResultFile::note_written(Index bytes) {
  constexpr Index worth_a_sync = 32 * MiB;
  unsynced_ += bytes;
  if (!copied_ && unsynced_ >= worth_a_sync) start_own_sync();
}

void ResultFile::start_own_sync() {
  if (syncing_.valid() && syncing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  if (syncing_.valid()) syncing_.get();
  unsynced_ = 0;
  syncing_ = std::async(std::launch::async, [descriptor = descriptor_.get()] {
    check_posix(fdatasync(descriptor), "write the result to the disk");
  });
}

void ResultFile::start_sync() {
  on_each_rank([&] { start_own_sync(); });
}

// Each node has a cache of its own, and only a sync tells of a write that failed late.
void ResultFile::sync() {
  finish_sync();
  if (copied_) return;
  start_sync();
  finish_sync();
}

void ResultFile::finish_sync() {
  const auto writing = comm_.monitor()->expect_writing(bytes_);
  on_each_rank([&] {
    if (syncing_.valid()) syncing_.get();
  });
}

void ResultFile::discard() noexcept {
  std::error_code ignored;
  if (!resumable_) fs::remove_all(path_.parent_path(), ignored);
}

void ResultFile::commit(const PendingOutput::Attributes& provenance) {
  sync();
  require_own_folder();
  on_each_rank([&] { descriptor_ = {}; });  // BeeGFS moves no file that is open anywhere
  auto scratch = std::move(scratch_);
  const auto finish = [&](const fs::path& path) {
    on_first_rank(comm_, name_.text(), [&] {
      amend(path, resumable_ && path == path_, [&](hid_t file) {
        mark_format(file, name_.dataset, contents_.convention.order);
        set_provenance(file, name_.dataset, provenance);
      });
    });
  };
  fs::path finished = path_;
  try {
    if (!is_npy()) finish(path_);  // it is what stays if compressing fails
    if (is_npy() && needs_interleaving(contents_)) {
      interleave_pages(comm_, contents_, path_, interleaved_path(), name_.text());
      finished = interleaved_path();
    }
    if (compresses()) {
      compress(comm_, contents_, path_, compressed_path(), name_.text());
      finish(compressed_path());
      finished = compressed_path();
    }
    const auto until_placed = [&] {
      comm_.barrier();
      on_first_rank(comm_, name_.text(), [&] {
        place(finished, target_, *comm_.monitor());
        target_.update = nullptr;
        scratch = nullptr;
      });
    };
    comm_.rank() == 0 ? until_placed() : await_landing(until_placed);
  } catch (const Error& error) {
    if (!error.on_all_ranks()) throw;
    require_own_folder();
    on_first_rank(comm_, [&] {
      const auto last = std::move(scratch);
      if (!fs::exists(finished)) return;
      throw failure("{}. The result is kept in {}", error.what(),
                    (last ? last->keep(finished, is_npy()         ? ".npy"
                                                 : target_.matlab ? ".mat"
                                                                  : ".h5")
                          : finished)
                        .string());
    });
    throw;
  }
}

}  // namespace gridgemm::detail::io
