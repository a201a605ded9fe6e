#include "io/npy/npy_result.hpp"

#include "io/dataset/subarray.hpp"
#include "io/first_rank.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy_values.hpp"

namespace gridgemm::detail::io {

void check_npy_result(const Contents& contents, const Writing& writing, bool resumable) {
  if (contents.group)
    throw bad_input("the result is a group, and a .npy file holds one array; name the output .h5");
  if (writing.compress)
    throw bad_input("a .npy file cannot be compressed; leave out --compress, or name the output .h5");
  if (resumable && writing.update) {
    throw bad_input(
        "--checkpoint cannot update a .npy file in place, as that has no attributes to record the update; "
        "write to another file");
  }
}

std::string npy_header_of(const Contents& contents) {
  const NewDataset& array = contents.datasets.front();
  const Extents& stored = array.folding.extents;
  const bool by_columns = contents.convention.order == Order::column_major && stored.size() > 1;
  return format_npy_header(by_columns ? Extents(stored.rbegin(), stored.rend()) : stored, array.type,
                           by_columns);
}

bool needs_interleaving(const Contents& contents) {
  return contents.convention.order == Order::column_major &&
         contents.datasets.front().folding.extents.size() == 3;
}

void interleave_pages(const Communicator& comm, const Contents& contents, const fs::path& from,
                      const fs::path& to, const std::string& subject) {
  const auto on_each_rank = [&](const std::function<void()>& work) {
    comm.agree([&] { about(subject, work); });
  };
  // The file holds (pages, columns, rows), and Fortran's order is (columns, rows, pages).
  const Type type = contents.datasets.front().type;
  const Extents& stored = contents.datasets.front().folding.extents;
  const Index entries = stored[1] * stored[2];
  const Extents as_matrix{stored[0], entries};
  Subarray transposed(as_matrix, {}, size_of(type), whole_ranges(as_matrix));
  transposed.transpose({1, 0});
  const NewDataset wanted{"", transposed.folding(), type};
  const std::string header = format_npy_header({stored[0], stored[2], stored[1]}, type, true);
  on_first_rank(comm, subject, [&] { NpyValues::lay_out(comm, to, header, wanted, false); });
  if (stored[0] * entries == 0) return;

  NpyValues source(comm, from, std::ssize(npy_header_of(contents)), {"", Folding::of(as_matrix), type});
  NpyValues target(comm, to, std::ssize(header), wanted);
  transposed.read_from([&](const Runs& rows, const Runs& cols, std::byte* dense, Access /*unused*/) {
    source.read(rows, cols, dense);
  });
  on_each_rank([&] {
    source.open();
    target.open();
    // With many pages, a piece takes only some of them, so that both its reads and its writes are long.
    constexpr Index least_entries = 512;
    const Boxes pieces({{}, {1, entries, stored[0]}}, {1, least_entries, 1}, 4 * MiB / size_of(type));
    std::vector<std::byte> buffer(pieces.most_elements() * size_of(type));
    for (Index number = comm.rank(); number < pieces.count(); number += comm.size()) {
      const auto [start, size] = pieces[number];
      const Runs rows = Runs::range(start[1], size[1]);
      const Runs cols = Runs::range(start[2], size[2]);
      transposed.read(rows, cols, buffer.data(), Access::independent);
      target.write(rows, cols, buffer.data());
      comm.monitor()->beat();
    }
    target.close();
  });
}

}  // namespace gridgemm::detail::io
