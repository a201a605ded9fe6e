#include "io/result_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>

#include "io/attributes.hpp"
#include "io/compress.hpp"
#include "io/first_rank.hpp"
#include "io/foreign_target.hpp"
#include "io/parallel_file.hpp"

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
    contents_.path = name_.dataset;
    about(name_.text(), [&] { prepare(writing.overwrite); });
  });
  name_ = {comm.broadcast(name_.file), comm.broadcast(name_.dataset)};
  contents_.path = name_.dataset;
  path_ = comm.broadcast(path_);
  const bool one_node = comm.node().size() == comm.size();
  on_each_rank([&] {
    bytes_ = file_bytes(contents_);
    // Without MPI-IO's locks, two clients of a network file system can undo each other's writes to one page.
    if (!one_node && !ParallelFile::suits(comm, path_))
      throw bad_input(
          "several nodes cannot write to a path that is very long or has a colon; choose another");
    if (!fs::exists(path_)) throw bad_input("its folder is not on a file system that all ranks share");
    descriptor_ = open_descriptor(path_, O_RDWR);  // a collective open hangs if it fails on some ranks only
  });
}

void ResultFile::prepare(bool overwrite) {
  const Index size = file_bytes(contents_);
  target_ = {resolve_target(name_.file), name_.dataset, overwrite, contents_.group,
             contents_.convention.matlab};
  check_extension(name_.file, target_.file);
  const Placing placing = plan_placing(target_);
  check_names(contents_);
  if (!resumable_) scratch_ = std::make_unique<Scratch>(target_.file);
  path_ = (resumable_ ? resumable_->folder : scratch_->folder()) / "result.h5";
  const bool taken_up = resumable_ && resumable_->has_values && can_take_up(path_, contents_);
  if (!taken_up) fs::remove(path_);
  fs::remove(compressed_path());
  fs::remove(merged_path(path_));
  const Index copy = compresses() ? compressed_bytes(contents_) : 0;
  require_space(target_.file.parent_path(),
                (taken_up ? 0 : size) + copy + space_to_place(target_, placing, std::max(size, copy)));
  // The ranks then write no metadata.
  const auto creation = [](const NewDataset& /*dataset*/) { return contiguous_creation(); };
  if (!taken_up) close_file(lay_out(path_, contents_, size, creation, *comm_.pulse()));
}

bool ResultFile::compresses() const { return compress_ && is_compressible(contents_); }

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
  const auto on_first = [&](const std::function<void()>& work) {
    on_first_rank(comm_, [&] { about(name_.text(), work); });
  };
  on_first([&] {
    if (std::exchange(committed_, true)) throw failure("commit() has already run");
  });
  auto scratch = std::move(scratch_);
  const auto finish = [&](const fs::path& path) {
    on_first([&] { attach(path, name_.dataset, contents_.convention.order, provenance); });
  };
  fs::path finished = path_;
  try {
    finish(path_);  // it is what stays if compressing fails
    if (compresses()) {
      compress(comm_, contents_, path_, compressed_path(), name_.text());
      finish(compressed_path());
      finished = compressed_path();
    }
    on_first([&] {
      const auto lock = await_turn();
      const auto writing = comm_.pulse()->expect_writing(2 * bytes_ + version_of(target_.file)[1]);
      place(finished, target_);
      scratch = nullptr;
    });
  } catch (const Error& error) {
    if (!error.on_all_ranks()) throw;
    on_first_rank(comm_, [&] {
      const auto last = std::move(scratch);
      if (!last || !fs::exists(finished)) return;
      throw failure("{}. The result is kept in {}", error.what(),
                    last->keep(finished, target_.matlab ? ".mat" : ".h5").string());
    });
    throw;
  }
}

// Other jobs may take any time to put their results in the same file.
Handle<int> ResultFile::await_turn() const {
  const auto queueing = comm_.pulse()->expect(HUGE_VAL);
  return lock_target(target_.file);
}

}  // namespace gridgemm::detail::io
