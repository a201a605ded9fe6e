#include "files/row_masks.hpp"

#include <cmath>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

void for_each_kept(InputMatrix& mask, Index length, const std::function<void(Index)>& keep) {
  constexpr Index piece = 8192;
  std::vector<double> values(std::min(length, piece) * ceil_div(mask.header().room, sizeof(double)));
  for (Index start = 0; start < length; start += piece) {
    const Index count = std::min(piece, length - start);
    mask.read(Runs::range(0, 1), Runs::range(start, count), reinterpret_cast<std::byte*>(values.data()),
              Access::independent);
    for (Index i = 0; i < count; ++i) {
      if (std::isnan(values[i]))
        throw bad_input("{}: entry {} is NaN, which neither keeps a row nor drops it", mask.name(),
                        start + i);
      if (values[i] != 0) keep(start + i);
    }
  }
}

}  // namespace

std::span<const Index> RowMasks::kept(InputMatrix& mask, Index length) {
  if (const auto known = lists_.find(&mask); known != lists_.end()) return known->second.rows;
  if (is_complex(mask.header().type)) throw bad_input("{}: a mask cannot be complex", mask.name());
  mask.fold(1, length);
  mask.read_as(Type::f64);

  // Counting first keeps the list within the cap.
  Index count = 0;
  for_each_kept(mask, length, [&](Index /*row*/) { ++count; });
  List& list = lists_[&mask];
  list.reservation = budget_.reserve(count * Index{sizeof(Index)});
  list.rows.reserve(count);
  for_each_kept(mask, length, [&](Index row) { list.rows.push_back(row); });
  return list.rows;
}

Index RowMasks::bytes() const {
  Index total = 0;
  for (const auto& [mask, list] : lists_) total += list.reservation.get();
  return total;
}

}  // namespace gridgemm::detail
