#include "io/compression/decompression_cache.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "io/commit/atomic_replace.hpp"
#include "io/dataset/stretches.hpp"
#include "io/first_rank.hpp"
#include "io/naming.hpp"

namespace gridgemm::detail::io {
namespace {

/// Passing `ulimit -f` would end the process.
void require_allowed(Index bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_greater(bytes, limit.rlim_cur))
    throw failure("files of {} bytes are not allowed", bytes);
}

}  // namespace

DecompressionCache::DecompressionCache(const Communicator& comm)
    : comm_(comm), one_node_(comm.node().size() == comm.size()), page_(one_node_ ? 1 : 64 * KiB) {}

// A network file system keeps a file that is removed while it is open, and so its folder.
DecompressionCache::~DecompressionCache() {
  file_ = {};
  scratch_.reset();
  if (!path_.empty()) rmdir(path_.parent_path().c_str());
}

DecompressionCache::Region DecompressionCache::add(const Boxes& pieces, Index element_bytes) {
  const Region region{pieces, element_bytes, bytes_};
  const double bytes = double(pieces.whole().elements()) * double(element_bytes);
  if (double(bytes_) + bytes + double(pieces.count()) * double(page_) > 0x1p62)
    throw Error(Status::failure, "no file can hold the decoded values", true);
  const Index last = pieces.count() - 1;
  bytes_ = round_up(place_of(region, last) + pieces[last].elements() * element_bytes, page_);
  return region;
}

Index DecompressionCache::place_of(const Region& region, Index piece) const {
  return region.start +
         round_up(region.pieces.before(piece) * region.element_bytes + piece * (page_ - 1), page_);
}

void DecompressionCache::open(const std::string& beside, Index spare_bytes) {
  comm_.agree([&] { require_allowed(bytes_); });
  on_first_rank(comm_, [&] {
    const fs::path target = resolve_target(split_name(beside).file);
    require_space(target.parent_path(), bytes_ + spare_bytes);
    path_ = scratch_.emplace(target).folder() / "decoded";
    std::ofstream(path_).close();
    reserve_space(path_, bytes_);
  });
  path_ = comm_.broadcast(path_);
  comm_.agree([&] { file_ = open_descriptor(path_, O_RDWR); });
  if (one_node_) scratch_.reset();  // without a name, it goes however the job ends
}

void DecompressionCache::write(const Region& region, Index piece, Index skipped,
                               std::span<const std::byte> values) const {
  write_stretch(file_.get(), place_of(region, piece) + skipped * region.element_bytes, values);
}

void DecompressionCache::finish() {
  if (one_node_) return comm_.barrier();
  comm_.agree([&] {
    const auto writing = comm_.monitor()->expect_writing(bytes_);
    check_posix(fdatasync(file_.get()), "write " + path_.string());
    file_ = {};
  });
  comm_.agree([&] { file_ = open_descriptor(path_, O_RDONLY); });
}

void DecompressionCache::read(const Region& region, const Runs& rows, const Runs& cols,
                              std::byte* dense) const {
  if (rows.count == 0 || cols.count == 0) return;
  const Boxes& pieces = region.pieces;
  const Index height = pieces.whole().size[1];
  const Index bytes = region.element_bytes;
  const Sides first{rows[0] / height, rows[0] % height, cols[0]};
  const Sides last{rows[rows.count - 1] / height, rows[rows.count - 1] % height, cols[cols.count - 1]};
  const bool one_page = first[0] == last[0];
  const Index from = pieces.holding({first[0], one_page ? first[1] : 0, first[2]});
  const Index to = pieces.holding({last[0], one_page ? last[1] : height - 1, last[2]});

  StretchReader reader(file_.get());
  for (Index number = from; number <= to; ++number) {
    const auto [start, size] = pieces[number];
    const Index left = cols.count_below(start[2]);
    const Index right = cols.count_below(start[2] + size[2]);
    if (left == right) continue;
    const Index place = place_of(region, number);
    for (Index page = std::max(start[0], first[0]); page < std::min(start[0] + size[0], last[0] + 1);
         ++page) {
      const Index top = page * height + start[1];
      for (Index i = rows.count_below(top), end = rows.count_below(top + size[1]); i < end; ++i) {
        const Index line = ((page - start[0]) * size[1] + rows[i] - top) * size[2] - start[2];
        for (Index j = left, length = 0; j < right; j += length) {
          length = std::min(cols.run_from(j), right - j);
          reader.add(place + (line + cols[j]) * bytes, dense + (i * cols.count + j) * bytes, length * bytes);
        }
      }
    }
  }
  reader.flush();
}

}  // namespace gridgemm::detail::io
