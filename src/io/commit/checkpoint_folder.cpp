#include "io/commit/checkpoint_folder.hpp"

#include <algorithm>
#include <cmath>

#include "io/commit/atomic_replace.hpp"
#include "io/commit/scratch.hpp"
#include "io/first_rank.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail {

using namespace io;

CheckpointFolder::CheckpointFolder(const Communicator& comm, const std::string& result)
    : comm_(comm), path_(of(comm, result)) {
  const auto waiting = comm.monitor()->expect(HUGE_VAL);
  on_first_rank(comm, [&] { about(output_name(result).text(), [&] { lease_ = lease_folder(path_); }); });
}

fs::path CheckpointFolder::of(const Communicator& comm, const std::string& result) {
  fs::path path;
  on_first_rank(comm, [&] {
    const MatrixName name = output_name(result);
    about(name.text(), [&] {
      const fs::path target = resolve_target(name.file);
      std::string stem = target.filename().string() + name.dataset;
      std::ranges::replace(stem, '/', '.');
      path = target.parent_path() / (stem.substr(0, 240) + ".checkpoint");
    });
  });
  return comm.broadcast(path);
}

std::string CheckpointFolder::read_journal(const Communicator& comm, const fs::path& folder) {
  std::string text;
  on_first_rank(comm, [&] {
    std::error_code absent;
    if (fs::exists(folder / "journal.jsonl", absent)) text = read_whole(folder / "journal.jsonl");
  });
  return comm.broadcast(text);
}

void CheckpointFolder::write_journal(const std::string& text) const {
  on_first_rank(comm_, [&] {
    about(path_, [&] { lease_.require_held(); });
    replace_durably(path_ / "journal.jsonl", text);
    sync_folder(path_.parent_path());
  });
}

void CheckpointFolder::remove() noexcept {
  if (comm_.rank() == 0 && lease_.is_held()) remove_folder(path_, std::move(lease_));
}

}  // namespace gridgemm::detail
