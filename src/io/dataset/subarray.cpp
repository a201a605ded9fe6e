#include "io/dataset/subarray.hpp"

#include <cstring>

#include "io/dataset/selection.hpp"

namespace gridgemm::detail::io {
namespace {

/// `count` runs of `run` indices, which start `period` apart.
Runs regular(Index start, Index count, Index run, Index period) {
  return count == 1 || period == run ? Runs::range(start, count * run)
                                     : Runs{start, count * run, run, run, period - run};
}

/// Copies every `step`th column of a dense array, whose rows end at the last of those, to an array with
/// `strides`, in elements. A known size makes memcpy one move.
template <Index known_bytes>
void scatter(const std::byte* from, const Sides& size, Index step, const Sides& strides, Index element_bytes,
             std::byte* to) {
  const Index bytes = known_bytes > 0 ? known_bytes : element_bytes;
  for (Index page = 0; page < size[0]; ++page) {
    for (Index row = 0; row < size[1]; ++row, from += ((size[2] - 1) * step + 1) * bytes) {
      std::byte* const line = to + (page * strides[0] + row * strides[1]) * bytes;
      for (Index col = 0; col < size[2]; ++col)
        std::memcpy(line + col * strides[2] * bytes, from + col * step * bytes, bytes);
    }
  }
}

}  // namespace

Subarray::Subarray(const Extents& extents, const Extents& chunk, Index element_bytes,
                   const std::vector<Range>& ranges)
    : element_bytes_(element_bytes), whole_(ranges == whole_ranges(extents)) {
  std::ranges::copy_backward(extents, stored_.end());
  std::ranges::copy_backward(chunk, chunk_.end());
  std::ranges::copy_backward(ranges, ranges_.end());
  Extents kept;
  for (int axis = 3 - int(ranges.size()); axis < 3; ++axis) {
    const auto [start, count, step, dropped] = ranges_.at(axis);
    if (!whole_)
      identity_ += dropped ? fmt::format("[{}]", start) : fmt::format("[{},{},{}]", start, count, step);
    // With a step, a read takes several calls, and a cache of one chunk would decode each for every call.
    chunk_by_chunk_ = chunk_by_chunk_ || (step != 1 && !chunk.empty());
    if (dropped) continue;
    axes_.push_back(axis);
    kept.push_back(count);
  }
  folding_ = Folding::of(kept);
}

void Subarray::transpose(const std::vector<int>& order) {
  const std::vector<int> old = std::exchange(axes_, {});
  Extents extents;
  for (const int axis : order) extents.push_back(ranges_.at(axes_.emplace_back(old.at(axis))).count);
  folding_ = Folding::of(extents);
  whole_ = false;
}

void Subarray::fold(Index rows, Index cols) {
  folding_.rows = rows;
  folding_.cols = cols;
}

Sides Subarray::by_side(const std::function<Index(int)>& value, Index absent) const {
  // in_pages() gives 1 for a side with no axis, so axes are labelled from 2.
  constexpr int first_label = 2;
  Extents labels;
  for (const int axis : axes_) labels.push_back(first_label + axis);
  Sides sides = in_pages(folding_, labels);
  for (Index& side : sides) side = side < first_label ? absent : value(int(side - first_label));
  return sides;
}

Sides Subarray::grain() const {
  return by_side([&](int axis) { return ceil_div(chunk_.at(axis), std::abs(ranges_.at(axis).step)); }, 1);
}

Sides Subarray::skipped() const {
  const auto before_start = [&](int axis) {
    const Range& range = ranges_.at(axis);
    const Index inside = range.start % chunk_.at(axis);
    return (range.step > 0 ? inside : chunk_.at(axis) - 1 - inside) / std::abs(range.step);
  };
  return by_side(before_start, 0);
}

bool Subarray::is_rectangle() const {
  return std::ranges::is_sorted(axes_) && ranges_[0].count == 1 && ranges_[1].step == 1 &&
         ranges_[2].step == 1 && folding_.cols == ranges_[2].count;
}

void Subarray::read(const Runs& rows, const Runs& cols, std::byte* dense, Access access) const {
  if (const auto reader = reader_.lock()) return (*reader)(rows, cols, dense);
  if (whole_) return source_(rows, cols, dense, access);
  // Only this is one call on every rank, as a collective read must be.
  if (is_rectangle()) {
    return source_(rows.shifted(ranges_[0].start * stored_[1] + ranges_[1].start),
                   cols.shifted(ranges_[2].start), dense, access);
  }
  if (cols.count == 0) return;

  const Index height = in_pages(folding_, folding_.extents)[1];
  const Sides stored_axes = by_side([](int axis) { return axis; }, -1);
  for (Index done = 0; done < rows.count;) {
    const Runs part = first_part(folding_, rows.slice(done, rows.count));
    const Index page = part.start / height;
    const Runs in_page = part.within(0, (page + 1) * height).shifted(-page * height);
    const std::array positions{Runs::range(page, part.count / in_page.count), in_page, cols};
    const Sides strides{in_page.count * cols.count, cols.count, 1};

    std::array<std::vector<Segment>, 3> along;
    for (int axis = 0; axis < 3; ++axis) {
      const auto side = std::ranges::find(stored_axes, axis) - stored_axes.begin();
      along.at(axis) = side < 3 ? segments(axis, positions.at(side), strides.at(side))
                                : segments(axis, Runs::range(0, 1), 0);
    }
    for (const Segment& pages : along[0]) {
      for (const Segment& down : along[1]) {
        for (const Segment& across : along[2])
          read_block({pages, down, across}, dense + done * cols.count * element_bytes_);
      }
    }
    done += part.count;
  }
}

std::vector<Subarray::Segment> Subarray::segments(int axis, const Runs& positions, Index stride) const {
  const Range& range = ranges_.at(axis);
  if (range.step == 1 && !chunk_by_chunk_) return {{positions.shifted(range.start), 0, stride}};
  const Index step = std::abs(range.step);
  const Index chunk = chunk_.at(axis);
  std::vector<Segment> found;
  for (Index i = 0, count = 0; i < positions.count; i += count) {
    const Index first = range.start + range.step * positions[i];
    count = positions.run_from(i);
    if (chunk_by_chunk_)
      count = std::min(count, ceil_div(range.step > 0 ? chunk - first % chunk : first % chunk + 1, step));
    if (range.step > 0) {
      found.push_back({regular(first, count, 1, step), i * stride, stride});
    } else {
      found.push_back(
          {regular(first - (count - 1) * step, count, 1, step), (i + count - 1) * stride, -stride});
    }
  }
  return found;
}

void Subarray::read_block(const std::array<Segment, 3>& block, std::byte* dense) const {
  Box all;
  Sides strides{};
  bool is_dense = true;
  for (Index axis = 2, inner = 1; axis >= 0; inner *= all.size.at(axis--)) {
    const auto& [indices, offset, stride] = block.at(axis);
    dense += offset * element_bytes_;
    all.size.at(axis) = indices.count;
    strides.at(axis) = stride;
    is_dense = is_dense && (indices.count == 1 || stride == inner);
  }
  // Columns that lie this close together are read with those between them, which is faster than one by one.
  constexpr Index short_step_bytes = 256;
  const Runs& cols = block[2].indices;
  const bool close = !cols.contiguous() && cols.run == 1 && cols.first == 1 &&
                     (cols.gap + 1) * element_bytes_ <= short_step_bytes;
  const Index step = close ? cols.gap + 1 : 1;
  if (is_dense && !close) return read_stored(block[0].indices, block[1].indices, cols, dense);

  constexpr Index buffer_bytes = 256 * KiB;  // stays in cache
  const Boxes boxes(all, {1, 1, 1}, buffer_bytes / (step * element_bytes_));
  std::vector<std::byte> buffer(boxes.most_elements() * step * element_bytes_);
  const auto copy = element_bytes_ == 8 ? scatter<8> : element_bytes_ == 4 ? scatter<4> : scatter<0>;
  for (Index number = 0; number < boxes.count(); ++number) {
    const Box box = boxes[number];
    const auto indices = [&](int axis) {
      return block.at(axis).indices.slice(box.start.at(axis), box.size.at(axis));
    };
    const Runs across = close ? Runs::range(indices(2).start, (box.size[2] - 1) * step + 1) : indices(2);
    read_stored(indices(0), indices(1), across, buffer.data());
    const Index corner = box.start[0] * strides[0] + box.start[1] * strides[1] + box.start[2] * strides[2];
    copy(buffer.data(), box.size, step, strides, element_bytes_, dense + corner * element_bytes_);
  }
}

void Subarray::read_stored(const Runs& pages, const Runs& rows, const Runs& cols, std::byte* dense) const {
  const Index height = stored_[1];
  const bool evenly_spaced = pages.contiguous() || (pages.first == 1 && pages.run == 1);
  if (evenly_spaced && rows.contiguous()) {
    const Index period = (pages.contiguous() ? 1 : pages.gap + 1) * height;
    return source_(regular(pages.start * height + rows.start, pages.count, rows.count, period), cols, dense,
                   Access::independent);
  }
  for (Index i = 0; i < pages.count; ++i) {
    source_(rows.shifted(pages[i] * height), cols, dense + i * rows.count * cols.count * element_bytes_,
            Access::independent);
  }
}

}  // namespace gridgemm::detail::io
