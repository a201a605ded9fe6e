#include "io/dataset/raw_array.hpp"

#include "io/dataset/stretches.hpp"
#include "platform/thread_pool.hpp"

namespace gridgemm::detail::io {

template <class Visit>
void RawArray::for_each_stretch(const Runs& rows, const Runs& cols, const Runs& elements,
                                const Visit& visit) const {
  const Index end = elements.start + elements.count;
  for (Index at = elements.start, length = 0; at < end; at += length) {
    const Index i = at / cols.count;
    const Index j = at % cols.count;
    length = std::min(cols.count == cols_ ? rows.run_from(i) * cols_ - j : cols.run_from(j), end - at);
    visit(offset_ + (rows[i] * cols_ + cols[j]) * element_bytes_, at * element_bytes_,
          length * element_bytes_);
  }
}

void RawArray::read(const Runs& rows, const Runs& cols, std::byte* dense, ThreadPool* threads) const {
  const Runs all = Runs::range(0, rows.count * cols.count);
  const Index piece = ceil_div(MiB, element_bytes_);  // what a thread takes at a time: a usual stripe
  const auto read_piece = [&](Index number) {
    StretchReader reader(descriptor_);
    for_each_stretch(rows, cols, all.slice(number * piece, piece),
                     [&](Index place, Index at, Index bytes) { reader.add(place, dense + at, bytes); });
    reader.flush();
  };
  ThreadPool alone(1);
  (threads != nullptr ? *threads : alone).for_each(ceil_div(all.count, piece), read_piece);
}

void RawArray::write(const Runs& rows, const Runs& cols, const std::byte* dense) const {
  for_each_stretch(rows, cols, Runs::range(0, rows.count * cols.count),
                   [&](Index place, Index at, Index bytes) {
                     write_stretch(descriptor_, place, {dense + at, std::size_t(bytes)});
                   });
}

}  // namespace gridgemm::detail::io
