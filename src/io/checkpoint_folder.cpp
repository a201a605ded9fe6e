#include "io/checkpoint_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "io/first_rank.hpp"
#include "io/naming.hpp"
#include "io/placing.hpp"
#include "io/scratch.hpp"

namespace gridgemm::detail {

using namespace io;

CheckpointFolder::CheckpointFolder(const Communicator& comm, const std::string& result) : comm_(comm) {
  on_first_rank(comm, [&] {
    const MatrixName name = output_name(result);
    about(name.text(), [&] {
      const fs::path target = resolve_target(name.file);
      std::string stem = target.filename().string() + name.dataset;
      std::ranges::replace(stem, '/', '.');
      path_ = target.parent_path() / (stem.substr(0, 240) + ".checkpoint");
      lock_ = claim_folder(path_);
    });
  });
  path_ = comm.broadcast(path_);
}

std::string CheckpointFolder::read_journal() const {
  std::ostringstream text;
  on_first_rank(comm_, [&] {
    const fs::path journal = path_ / "journal.jsonl";
    if (!fs::exists(journal)) return;
    open_descriptor(journal, O_RDONLY);  // to say why it cannot be read
    text << std::ifstream(journal).rdbuf();
  });
  return comm_.broadcast(text.str());
}

void CheckpointFolder::write_journal(const std::string& text) const {
  on_first_rank(comm_, [&] {
    const fs::path next = path_ / "journal.new";
    std::ofstream file(next);
    file << text;
    file.close();
    check_posix(file ? 0 : -1, "write " + next.string());
    check_posix(fsync(open_descriptor(next, O_WRONLY).get()), "write " + next.string() + " to the disk");
    check_posix(rename(next.c_str(), (path_ / "journal.jsonl").c_str()), "rename " + next.string());
    for (const fs::path& folder : {path_, path_.parent_path()}) sync_folder(folder);
  });
}

void CheckpointFolder::remove() noexcept {
  if (comm_.rank() == 0) remove_folder(path_, std::move(lock_));
}

}  // namespace gridgemm::detail
