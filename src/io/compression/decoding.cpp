#include "io/compression/decoding.hpp"

#include <deque>

#include "io/compression/decompression_cache.hpp"
#include "io/dataset/chunks.hpp"
#include "io/dataset/dataset.hpp"
#include "io/dataset/subarray.hpp"

namespace gridgemm::detail::io {
namespace {

/// An input as pieces of whole chunks, which are read in slices that fit a buffer. Only a piece that is one
/// large chunk has several.
class Sweep {
 public:
  Sweep(const Communicator& comm, InputMatrix& input)
      : matrix_(input.dataset().matrix()),
        whole_{{}, in_pages(input.subarray().folding(), input.extents())},
        grain_(input.subarray().grain()),
        // Two buffers and a chunk share the cache's memory.
        elements_(std::clamp(input.cache_bytes() / 3, 32 * KiB, 4 * MiB) / input.header().room),
        pieces_(whole_, grain_, piece_elements(comm.size()), input.subarray().skipped()) {}

  [[nodiscard]] const Boxes& pieces() const { return pieces_; }
  [[nodiscard]] Boxes slices(Index piece) const { return {pieces_[piece], {1, 1, 1}, elements_}; }
  [[nodiscard]] Index buffer_elements() const { return std::min(elements_, pieces_.most_elements()); }

  /// Empty beyond the last piece, or its last slice.
  [[nodiscard]] Box slice(Index piece, Index number) const {
    return piece < pieces_.count() && number < slices(piece).count() ? slices(piece)[number] : Box{};
  }

  [[nodiscard]] Runs rows(const Box& box) const {
    const Index height = whole_.size[1];
    return {box.start[0] * height + box.start[1], box.size[0] * box.size[1], box.size[1], box.size[1],
            height - box.size[1]};
  }
  static Runs cols(const Box& box) { return Runs::range(box.start[2], box.size[2]); }

  /// Reading a slice may decode its whole piece, and nothing beats meanwhile.
  [[nodiscard]] Handle<Index> expect(ProgressMonitor& monitor) const {
    return monitor.expect_writing(ceil_div(pieces_.most_elements(), Box{{}, grain_}.elements()) *
                                  chunk_bytes(matrix_));
  }

 private:
  [[nodiscard]] Index piece_elements(int ranks) const {
    constexpr Index worth_sharing = 16384;
    return std::min({elements_, most_chunks_per_read * Box{{}, grain_}.elements(),
                     std::max(whole_.elements() / 4 / ranks, worth_sharing)});
  }

  const Description& matrix_;
  Box whole_;
  Sides grain_;
  Index elements_;
  Boxes pieces_;
};

/// An input and its place in a DecompressionCache.
struct CachedInput {
  InputMatrix* input;
  Sweep sweep;
  DecompressionCache::Region region;
  Subarray::Reader reader;
};

struct CachedInputs {
  explicit CachedInputs(const Communicator& comm) : cache(comm) {}

  DecompressionCache cache;
  std::deque<CachedInput> members;
};

/// Writes this rank's pieces.
void fill(const Communicator& comm, const CachedInputs& all, const std::function<void(double)>& progress) {
  const QuietErrors quiet;
  double total = 0;
  for (const CachedInput& member : all.members) total += double(member.sweep.pieces().count());
  Index dealt = 0;
  for (const auto& [input, sweep, region, reader] : all.members) {
    const auto sweeping = input->dataset().sweep();
    std::vector<std::byte> buffer;
    for (Index piece = 0; piece < sweep.pieces().count(); ++piece) {
      if (dealt++ % comm.size() != comm.rank()) continue;
      buffer.resize(sweep.buffer_elements() * region.element_bytes);
      const Boxes slices = sweep.slices(piece);
      for (Index i = 0; i < slices.count(); ++i) {
        const auto decoding = sweep.expect(*comm.monitor());
        input->subarray().read(sweep.rows(slices[i]), Sweep::cols(slices[i]), buffer.data(),
                               Access::independent);
        all.cache.write(region, piece, slices.before(i),
                        std::span(buffer).first(slices[i].elements() * region.element_bytes));
      }
      if (progress) progress(double(dealt) / total);
    }
  }
}

void broadcast(const Communicator& comm, std::byte* data, Index bytes, int root) {
  const auto waiting = comm.monitor()->wait();
  check_mpi(MPI_Bcast(data, narrow<int>(bytes), MPI_BYTE, root, comm.get()), "MPI_Bcast");
}

}  // namespace

bool decodes(InputMatrix& input) {
  const Description& matrix = input.dataset().matrix();
  if (input.header().rows * input.header().cols == 0 || input.subarray().has_reader()) return false;
  return matrix.filtered || scatters_its_rows(matrix, input.cache_bytes());
}

bool caches_a_page(InputMatrix& input) {
  const Description& matrix = input.dataset().matrix();
  return matrix.chunk.size() == 3 && matrix.chunk[0] == 1 && caches_all_it_wants(matrix, input.cache_bytes());
}

void decode_for_all(const Communicator& comm, InputMatrix& input, const Audience& audience,
                    const std::function<void(double)>& progress) {
  const Sweep sweep(comm, input);
  const Store::Header header = input.header();
  const auto sweeping = input.dataset().sweep();
  Handle<std::byte*> own;
  Handle<std::byte*> others;
  comm.agree([&] {
    own = audience.allocate(sweep.buffer_elements() * header.room);
    if (comm.size() > 1) others = audience.allocate(sweep.buffer_elements() * size_of(header.type));
  });

  // Each rank reads that slice of its own piece, and then they take turns to send. Returns the elements sent.
  const auto round = [&](Index first_piece, Index slice) {
    comm.agree([&] {
      const auto decoding = sweep.expect(*comm.monitor());
      const Box box = sweep.slice(first_piece + comm.rank(), slice);
      if (box.elements() > 0) input.read(sweep.rows(box), Sweep::cols(box), own.get(), Access::independent);
    });
    Index sent = 0;
    for (int rank = 0; rank < comm.size(); ++rank) {
      const Box box = sweep.slice(first_piece + rank, slice);
      if (box.elements() == 0) continue;
      std::byte* const values = rank == comm.rank() ? own.get() : others.get();
      broadcast(comm, values, box.elements() * size_of(header.type), rank);
      audience.visit(sweep.rows(box), Sweep::cols(box), values);
      sent += box.elements();
    }
    return sent;
  };
  const Boxes& pieces = sweep.pieces();
  const Index total = pieces.whole().elements();
  for (Index first = 0, done = 0; first < pieces.count(); first += comm.size()) {
    const Index goal = first + comm.size() < pieces.count() ? pieces.before(first + comm.size()) : total;
    for (Index slice = 0; done < goal; ++slice) {
      done += round(first, slice);
      if (progress) progress(double(done) / double(total));
    }
  }
}

std::shared_ptr<void> cache(const Communicator& comm, std::vector<InputMatrix*> inputs,
                            const std::string& beside, Index spare_bytes,
                            const std::function<void(double)>& progress) {
  std::erase_if(inputs, [](InputMatrix* input) { return !decodes(*input); });
  if (inputs.empty()) return nullptr;
  const auto all = std::make_shared<CachedInputs>(comm);
  // A dataset that serves as two operands is decoded once for both.
  const auto key = [](InputMatrix* input) {
    return std::tuple(input->name(), input->subarray().identity(), input->header().cols);
  };
  std::map<std::tuple<std::string, std::string, Index>, CachedInput*> places;
  try {
    for (InputMatrix* input : inputs) {
      if (places.contains(key(input))) continue;
      const Sweep sweep(comm, *input);
      const DecompressionCache::Region region =
          all->cache.add(sweep.pieces(), input->dataset().matrix().element.bytes);
      const auto reader = [&file = all->cache, region](const Runs& rows, const Runs& cols, std::byte* dense) {
        file.read(region, rows, cols, dense);
      };
      places[key(input)] = &all->members.emplace_back(CachedInput{input, sweep, region, reader});
    }
    all->cache.open(beside, spare_bytes);
    comm.agree([&] { fill(comm, *all, progress); });
    all->cache.finish();
  } catch (const Error& error) {
    if (!error.on_all_ranks()) throw;
    return nullptr;  // if an input was at fault, reading it will say so
  }
  for (InputMatrix* input : inputs)
    input->subarray().read_through(std::shared_ptr<Subarray::Reader>(all, &places.at(key(input))->reader));
  return all;
}

}  // namespace gridgemm::detail::io
