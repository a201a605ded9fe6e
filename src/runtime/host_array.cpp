#include "runtime/host_array.hpp"

#include <thread>
#include <vector>

#include "backend/cpu/loops.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

class HostArrays final : public Store {
 public:
  HostArrays(const Header& header, std::vector<OwnedArray> arrays, bool whole, int threads)
      : header_(header), arrays_(std::move(arrays)), whole_(whole), threads_(threads) {}

  [[nodiscard]] Header header() const override { return header_; }
  [[nodiscard]] bool whole() const override { return whole_; }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access /*unused*/) override {
    copy(ours(rows, cols), theirs(rows, cols, dense));
  }

  void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access /*unused*/) override {
    copy(theirs(rows, cols, const_cast<std::byte*>(dense)), ours(rows, cols));  // it is only read
  }

 private:
  [[nodiscard]] View ours(const Runs& rows, const Runs& cols) const {
    const auto meet = [](const Runs& owned, const Runs& some) {
      return some.count > 0 && owned.within(some.start, some.start + 1).count > 0;
    };
    for (const auto& [share, array] : arrays_) {
      if (meet(share.rows, rows) && meet(share.cols, cols))
        return array.select(share.rows.positions_of(rows), share.cols.positions_of(cols));
    }
    if (rows.count * cols.count > 0) throw failure("internal error: a rank asked for another's elements");
    return {};
  }

  [[nodiscard]] View theirs(const Runs& rows, const Runs& cols, std::byte* dense) const {
    return View::dense(dense, header_.type, rows.count, cols.count, header_.order);
  }

  /// One core copies at a fifth of the bus's rate.
  void copy(const View& from, const View& to) const {
    if (to.empty()) return;
    if (to.order == Order::row_major) return copy(from.transposed(), to.transposed());
    const Index parts = std::clamp<Index>(to.bytes() / (2 * MiB), 1, threads_);
    const Index width = ceil_div(to.cols.count, parts);
    const auto copy_part = [&](Index first) {
      const Runs rows = Runs::range(0, to.rows.count);
      const Runs cols = Runs::range(first, width);
      loops::copy(from.select(rows, cols), to.select(rows, cols), {});
    };
    std::vector<std::jthread> helpers;
    for (Index first = width; first < to.cols.count; first += width) helpers.emplace_back(copy_part, first);
    copy_part(0);
  }

  Header header_;
  std::vector<OwnedArray> arrays_;
  bool whole_;
  int threads_;
};

}  // namespace

std::shared_ptr<Store> make_host_arrays(const Store::Header& header, std::vector<OwnedArray> arrays,
                                        bool whole, int threads) {
  return std::make_shared<HostArrays>(header, std::move(arrays), whole, threads);
}

}  // namespace gridgemm::detail
