#include "io/npy/npy_values.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <fstream>

#include "io/commit/striping.hpp"
#include "io/formats/format_detection.hpp"
#include "io/hdf5/parallel_file.hpp"

namespace gridgemm::detail::io {
namespace {

/// Locks or unlocks the whole file. Returns as a system call does.
int set_lock(int descriptor, short type) {
  struct flock whole {};
  whole.l_type = type;
  int result = 0;
  do {
    result = fcntl(descriptor, F_SETLKW, &whole);
  } while (result != 0 && errno == EINTR);
  return result;
}

}  // namespace

void NpyValues::lay_out(const Communicator& comm, const fs::path& path, const std::string& header,
                        const NewDataset& array, bool take_up) {
  const Index bytes = std::ssize(header) + array.folding.rows * array.folding.cols * size_of(array.type);
  if (!take_up || header_of(path, header.size()) != header) {
    fs::remove(path);
    require_space(path.parent_path(), bytes);
    if (ParallelFile::suits(comm, path)) create_striped(path, bytes);
    std::ofstream file(path, std::ios::binary);
    file << header;
    file.close();
    check_posix(file ? 0 : -1, "write " + path.string());
  }
  reserve_space(path, bytes);
  check_posix(truncate(path.c_str(), bytes), "set the length of " + path.string());
}

NpyValues::NpyValues(const Communicator& comm, fs::path path, Index offset, const NewDataset& array)
    : monitor_(*comm.monitor()),
      one_node_(comm.node().size() == comm.size()),
      path_(std::move(path)),
      offset_(offset),
      folding_(array.folding),
      element_bytes_(size_of(array.type)) {}

// Two clients of NFS can undo each other's writes to one page, unless they take turns under a lock, as they
// do in MPI-IO. Parallel file systems need none.
void NpyValues::open() {
  descriptor_ = open_descriptor(path_, O_RDWR);
  struct statfs system {};
  needs_locks_ = !one_node_ && fstatfs(descriptor_.get(), &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
  const auto trial = lock();  // so that a mount without locks is refused before any work
}

void NpyValues::close() {
  const Handle<int> descriptor = std::move(descriptor_);
  if (one_node_ || !descriptor) return;
  const auto writing = monitor_.expect_writing(folding_.rows * folding_.cols * element_bytes_);
  check_posix(fdatasync(descriptor.get()), "write the result to the disk");
}

Handle<int> NpyValues::lock() const {
  if (!needs_locks_) return {};
  check_posix(set_lock(descriptor_.get(), F_WRLCK), "lock the result, as several nodes must on NFS");
  return {descriptor_.get(), [](int locked) { set_lock(locked, F_UNLCK); }};
}

RawArray NpyValues::array() const {
  if (!descriptor_) throw failure("the file has been closed");
  return {descriptor_.get(), offset_, folding_.cols, element_bytes_};
}

void NpyValues::read(const Runs& rows, const Runs& cols, std::byte* dense) const {
  array().read(rows, cols, dense, nullptr);
}

void NpyValues::write(const Runs& rows, const Runs& cols, const std::byte* dense) const {
  if (rows.count == 0 || cols.count == 0) return;
  const RawArray values = array();
  const auto turn = lock();
  values.write(rows, cols, dense);
}

}  // namespace gridgemm::detail::io
