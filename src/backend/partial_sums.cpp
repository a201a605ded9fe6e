#include "backend/partial_sums.hpp"

#include <algorithm>

namespace gridgemm::detail {
namespace {

constexpr Index fills_a_gpu = Index{1} << 21;  ///< entries
constexpr Index full_speed = 8192;             ///< a GPU gains nothing from a longer partial sum of so many

}  // namespace

// In double precision even a long partial sum leaves a tight bound, so there a call is only kept long enough
// to hide its launch. cuBLAS cuts the k of a small block further by itself.
PartialSums::PartialSums(Type type, bool on_host, Index entries, Index k)
    : type_(type),
      on_host_(on_host),
      entries_(std::max<Index>(entries, 1)),
      in_turn_(is_double(type) || (!on_host && (entries >= fills_a_gpu || k <= full_speed))) {
  if (is_double(type)) {
    length_ = round_up(std::max(on_host ? 0 : (Index{1} << 36) / entries_, 2 * full_speed), 1024);
  } else {
    length_ = on_host ? 512 : in_turn_ ? full_speed : 1024;
    if (entries <= 1024 && k > 65536) length_ /= 4;  // so small a result costs nothing to add
  }
}

Index PartialSums::side_by_side(Index entries, Index k) const {
  const Index partial_sums = ceil_div(k, length_);
  if (in_turn_ || partial_sums <= (on_host_ ? few : 1)) return 1;
  // Their sum takes the room of two more.
  const Index room = workspace(on_host_) / (entries * size_of(type_)) - 2;
  const Index wanted =
      on_host_ ? partial_sums : std::max(partial_sums, std::min(fills_a_gpu / entries, k / 128));
  return std::clamp<Index>(std::min(room, wanted), 1, 4096);
}

Index PartialSums::depth(Index k, Index calls) const {
  const Index partial_sums = ceil_div(k, length_);
  const Index together = side_by_side(entries_, k);
  // Pages add a few partial sums to C in turn, and so may a shorter last call.
  const Index additions = together == 1 || partial_sums <= few
                              ? calls * partial_sums
                              : ceil_div(partial_sums, together) + calls + few + 2;
  return std::min(k, length_) + additions;
}

}  // namespace gridgemm::detail
