#include "io/dataset/dataset.hpp"

#include <cstring>
#include <limits>

#include "io/dataset/stretches.hpp"
#include "io/first_rank.hpp"

namespace gridgemm::detail::io {
namespace {

// The stretch, in bytes, from which a rank does better alone. Across nodes it is a usual stripe, which two
// clients should not share. On one node the page cache does the combining, and only the cost of a system call
// counts.
constexpr Index long_across_nodes = MiB;
constexpr Index long_to_write = 32 * KiB;
constexpr Index long_to_read = 512;

/// MPI-IO spends a microsecond on each stretch. Under this many bytes it is faster to move the gaps too.
constexpr Index tiny_stretch = 512;

constexpr Index unbounded = std::numeric_limits<Index>::max();

}  // namespace

void Dataset::open_alone(std::shared_ptr<OpenFile> file, const std::string& dataset) {
  own_file_ = std::move(file);
  name_ = dataset;
}

void Dataset::open_shared(const Communicator& comm, const fs::path& path, const std::string& dataset,
                          bool writable) {
  comm_ = &comm;
  one_node_ = comm.node().size() == comm.size();
  path_ = path;
  in_step(*comm_, path_, [&] {
    shared_file_ = ParallelFile::open(comm, path, writable);
    shared_dataset_ = own(H5Dopen2(shared_file_->get(), dataset.c_str(), H5P_DEFAULT));
  });
}

void Dataset::close() {
  shared_dataset_ = {};
  if (shared_file_) in_step(*comm_, path_, [&] { std::exchange(shared_file_, nullptr)->close(); });
  if (own_file_) std::exchange(own_file_, nullptr)->close();
}

void Dataset::read(const Runs& rows, const Runs& cols, std::byte* dense, Access access) {
  const bool needs_no_help = stretch(rows, cols) < tiny_stretch && has_short_gaps(cols);
  const Index shortest = shortest_stretch(needs_no_help ? Runs{} : rows, cols, access);
  // HDF5 maps a selection with gaps onto chunks one element at a time, but a rectangle all at once.
  const bool gaps_in_chunks = matrix_.may_have_chunks() && !(is_box(matrix_, rows) && cols.contiguous());

  if (shortest < (one_node_ ? long_to_read : long_across_nodes)) {
    read_together(needs_no_help ? Runs{} : rows, cols, dense);
    if (!needs_no_help) return;
  }
  if (read_raw(rows, cols, dense)) return;
  if (gaps_in_chunks || has_short_gaps(cols)) {
    transfer_through_bands(rows, cols, dense);
  } else {
    transfer_alone(rows, cols, reading_into(dense));
  }
}

bool Dataset::read_raw(const Runs& rows, const Runs& cols, std::byte* dense) {
  constexpr Index large = 2 * MiB;
  if (!threads_ || !own_file_ || matrix_.storage != Storage::contiguous ||
      stretch(rows, cols) < tiny_stretch || rows.count * cols.count * matrix_.element.bytes < large) {
    return false;
  }
  validate(rows, cols);
  haddr_t offset = HADDR_UNDEF;               // as it stays for values that were never written
  own_file_->read_unchanged(matrix_, [] {});  // HDF5 must not parse what has taken the file's place
  own_file_->read_unchanged(matrix_, [&] {
    const hid_t dataset = own_file_->dataset(name_);
    if (H5Dget_storage_size(dataset) > 0) offset = H5Dget_offset(dataset);
    if (offset == HADDR_UNDEF) return;
    RawArray(descriptor_of(own_file_->get()), narrow<Index>(offset), matrix_.cols, matrix_.element.bytes)
        .read(rows, cols, dense, threads_.get());
  });
  return offset != HADDR_UNDEF;
}

void Dataset::write(const Runs& rows, const Runs& cols, const std::byte* dense, Access access) {
  const Index shortest = shortest_stretch(rows, cols, access);
  if (shortest < tiny_stretch && one_node_ && comm_->max(Index{has_short_gaps(cols)}) == 1) {
    write_in_turns(rows, cols, dense);
  } else if (shortest < (one_node_ ? long_to_write : long_across_nodes)) {
    write_together(rows, cols, dense);
  } else {
    transfer_alone(rows, cols, writing_from(dense));
  }
}

Dataset::Move Dataset::writing_from(const std::byte* dense) const {
  return [this, dense](const Selection& spaces, hid_t properties, Index offset) {
    const bool alone = own_file_ && properties == H5P_DEFAULT;
    const std::byte spare{};
    check(H5Dwrite(alone ? own_file_->dataset(name_) : shared_dataset_.get(), matrix_.element.stored.get(),
                   spaces.memory.get(), spaces.file.get(), properties,
                   dense != nullptr ? dense + offset : &spare));
  };
}

Dataset::Move Dataset::reading_into(std::byte* dense) const {
  return [this, dense](const Selection& spaces, hid_t properties, Index offset) {
    const hid_t type = matrix_.element.stored.get();
    if (own_file_ && properties == H5P_DEFAULT)
      return own_file_->read(name_, matrix_, type, spaces, dense + offset);
    std::byte spare{};  // HDF5 wants a buffer even for nothing
    check(H5Dread(shared_dataset_.get(), type, spaces.memory.get(), spaces.file.get(), properties,
                  dense != nullptr ? dense + offset : &spare));
  };
}

// An input is also open on this rank alone, and that is the same file.
void Dataset::read_together(const Runs& rows, const Runs& cols, std::byte* dense) {
  const auto read = [&] { transfer_together(rows, cols, reading_into(dense)); };
  own_file_ ? own_file_->read_unchanged(matrix_, read) : read();
}

void Dataset::validate(const Runs& rows, const Runs& cols) const {
  if (rows.count == 0 || cols.count == 0) return;
  const auto inside = [](const Runs& runs, Index extent) {
    return runs.count > 0 && runs.start >= 0 && runs[runs.count - 1] < extent;
  };
  if (!inside(rows, matrix_.rows) || !inside(cols, matrix_.cols)) {
    throw failure("a selection lies outside the {}x{} matrix", matrix_.rows, matrix_.cols);
  }
  if (rows.count * cols.count * matrix_.element.bytes >= 2 * GiB) {  // MPI-IO counts bytes in an int
    throw failure("{}x{} elements are too many for one transfer", rows.count, cols.count);
  }
}

Index Dataset::stretch(const Runs& rows, const Runs& cols) const {
  if (rows.count == 0 || cols.count == 0) return unbounded;
  const auto run = [](const Runs& runs) { return runs.contiguous() ? runs.count : runs.run; };
  return (cols.count == matrix_.cols ? run(rows) * cols.count : run(cols)) * matrix_.element.bytes;
}

Index Dataset::shortest_stretch(const Runs& rows, const Runs& cols, Access access) const {
  if (access == Access::independent || !shared_dataset_ || !is_flat(matrix_)) return unbounded;
  // HDF5 fails a collective transfer of an empty dataset, which has no address.
  if (matrix_.rows * matrix_.cols == 0 || matrix_.extents.empty()) return unbounded;
  return comm_->min(stretch(rows, cols));
}

bool Dataset::has_short_gaps(const Runs& cols) const {
  return !cols.contiguous() && cols.gap * matrix_.element.bytes <= short_gap;
}

void Dataset::transfer_alone(const Runs& rows, const Runs& cols, const Move& move) {
  if (!own_file_ && !shared_dataset_) throw failure("the dataset has been closed");
  if (rows.count == 0 || cols.count == 0) return;
  validate(rows, cols);
  for (Index done = 0; done < rows.count;) {
    const Runs part = first_part(matrix_, rows.slice(done, rows.count));
    move(select(matrix_, part, cols), H5P_DEFAULT, done * cols.count * matrix_.element.bytes);
    done += part.count;
  }
}

void Dataset::transfer_together(const Runs& rows, const Runs& cols, const Move& move) {
  Selection spaces;
  const auto error = held_back([&] {
    validate(rows, cols);
    spaces = select(matrix_, rows, cols);
  });
  if (error) spaces = select(matrix_, {}, {});  // the other ranks are waiting for this one
  const Id properties = own(H5Pcreate(H5P_DATASET_XFER));
  check(H5Pset_dxpl_mpio(properties.get(), H5FD_MPIO_COLLECTIVE));
  in_step(*comm_, path_, [&] { move(spaces, properties.get(), 0); });
  if (error) throw Error(*error);

  std::uint32_t cause_here = 0;
  std::uint32_t cause_anywhere = 0;
  check(H5Pget_mpio_no_collective_cause(properties.get(), &cause_here, &cause_anywhere));
  if (cause_anywhere == H5D_MPIO_COLLECTIVE) ++collective_transfers_;
}

// Open MPI reports success for a collective write that the disk has refused, so the values are read back.
void Dataset::write_together(const Runs& rows, const Runs& cols, const std::byte* dense) {
  std::vector<std::byte> found;
  const auto error = held_back([&] {
    transfer_together(rows, cols, writing_from(dense));
    found.resize(rows.count * cols.count * matrix_.element.bytes);
  });
  const Index transfers = collective_transfers_;
  const Runs written = error ? Runs{} : rows;
  if (one_node_) {
    read(written, cols, found.data(), Access::collective);
  } else {
    transfer_together(written, cols, reading_into(found.data()));  // this node's cache may be out of date
  }
  collective_transfers_ = transfers;
  if (error) throw Error(*error);
  if (!found.empty() && std::memcmp(found.data(), dense, found.size()) != 0)
    throw failure("what was written did not reach the file; the disk may be full");
}

// Writing a band back is safe only while no other rank writes, and where all see one page cache.
void Dataset::write_in_turns(const Runs& rows, const Runs& cols, const std::byte* dense) {
  const auto wait_turns = [&](int turns) {
    for (int turn = 0; turn < turns; ++turn) comm_->barrier();
  };
  wait_turns(comm_->rank());
  const auto error = held_back([&] {
    has_short_gaps(cols) ? transfer_through_bands(rows, cols, dense)
                         : transfer_alone(rows, cols, writing_from(dense));
  });
  wait_turns(comm_->size() - comm_->rank());
  if (error) throw Error(*error);
}

template <class Byte>
void Dataset::transfer_through_bands(const Runs& rows, const Runs& cols, Byte* dense) {
  constexpr bool writing = std::is_const_v<Byte>;
  validate(rows, cols);
  if (rows.count == 0 || cols.count == 0) return;
  constexpr Index band_bytes = MiB;  // stays in cache
  const Index bytes = matrix_.element.bytes;
  const Index end = cols[cols.count - 1] + 1;
  // A band is as tall as the chunks, if it can be, so that few bands touch each.
  const Sides chunk = matrix_.chunk.empty() ? Sides{1, 1, 1} : in_pages(matrix_, matrix_.chunk);
  const Index tall = std::min({rows.count, rows.contiguous() ? rows.count : rows.run, chunk[1]});
  const Index width =
      std::min({end - cols[0], band_bytes / bytes, std::max(band_bytes / bytes / tall, chunk[2])});
  const Index most_rows = std::min(rows.count, band_bytes / (width * bytes));
  std::vector<std::byte> band(most_rows * width * bytes);

  for (Index i = 0, height = 0; i < rows.count; i += height) {
    height = std::min(rows.run_from(i), most_rows);
    for (Index from = 0, to = 0; from < cols.count; from = to) {
      to = cols.count_below(cols[from] + width);
      const Runs span = Runs::range(cols[from], cols[to - 1] + 1 - cols[from]);
      transfer_alone(Runs::range(rows[i], height), span, reading_into(band.data()));
      for (Index j = from, length = 0; j < to; j += length) {
        length = std::min(cols.run_from(j), to - j);
        std::byte* const top = band.data() + (cols[j] - span.start) * bytes;
        for (Index row = 0; row < height; ++row) {
          Byte* const ours = dense + ((i + row) * cols.count + j) * bytes;
          if constexpr (writing) {
            std::memcpy(top + row * span.count * bytes, ours, length * bytes);
          } else {
            std::memcpy(ours, top + row * span.count * bytes, length * bytes);
          }
        }
      }
      if (writing) transfer_alone(Runs::range(rows[i], height), span, writing_from(band.data()));
    }
  }
}

}  // namespace gridgemm::detail::io
