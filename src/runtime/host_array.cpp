#include "runtime/host_array.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <vector>

#include "backend/cpu/loops.hpp"
#include "core/error.hpp"
#include "runtime/chunks.hpp"

namespace gridgemm::detail {
namespace {

constexpr Index large = 8 * MiB;

/// Gives a view its pages, unless they are mostly those of others. Values stay, and so it may fail.
void populate(const View& view) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE of Linux 5.14, which older headers lack
  const Index lead = Index(reinterpret_cast<std::uintptr_t>(view.origin()) % getpagesize());
  const Index span = (view.offset(view.rows.count - 1, view.cols.count - 1) - view.offset(0, 0) + 1);
  if (span <= 2 * view.rows.count * view.cols.count)
    madvise(view.origin() - lead, lead + span * size_of(view.type), populate_write);
}

class HostArrays final : public Store {
 public:
  HostArrays(const Header& header, std::vector<OwnedArray> arrays, bool whole,
             std::shared_ptr<ThreadPool> copiers)
      : header_(header), arrays_(std::move(arrays)), whole_(whole), copiers_(std::move(copiers)) {}

  [[nodiscard]] Header header() const override { return header_; }
  [[nodiscard]] bool whole() const override { return whole_; }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access /*unused*/) override {
    copy(ours(rows, cols), theirs(rows, cols, dense), false);
  }

  void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access /*unused*/) override {
    const View from = theirs(rows, cols, const_cast<std::byte*>(dense));  // it is only read
    copy(from, ours(rows, cols), from.bytes() >= large);
  }

  /// A new array has no pages yet, and getting them takes longer than the copy.
  void expect_write(const Runs& rows, const Runs& cols) override {
    const View array = ours(rows, cols);
    if (array.bytes() < large) return;
    in_pieces(array, large, [&](const Runs& some_rows, const Runs& some_cols) {
      populate(array.select(some_rows, some_cols));
    });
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

  /// Shares a view out in pieces of about that size. One core copies at a tenth of the bus's rate.
  void in_pieces(const View& view, Index bytes,
                 const std::function<void(const Runs&, const Runs&)>& work) const {
    if (view.empty()) return;
    const Chunks pieces({view.rows, view.cols}, view.order, bytes / size_of(view.type));
    copiers_->for_each(pieces.size(), [&](Index i) { work(pieces[i].rows, pieces[i].cols); });
  }

  void copy(const View& from, const View& to, bool past_cache) const {
    if (to.order == Order::row_major) return copy(from.transposed(), to.transposed(), past_cache);
    in_pieces(to, 256 * KiB, [&](const Runs& rows, const Runs& cols) {
      const View source = from.select(rows, cols);
      const View target = to.select(rows, cols);
      past_cache ? loops::copy_past_cache(source, target) : loops::copy(source, target, {});
    });
  }

  Header header_;
  std::vector<OwnedArray> arrays_;
  bool whole_;
  std::shared_ptr<ThreadPool> copiers_;
};

}  // namespace

std::shared_ptr<Store> make_host_arrays(const Store::Header& header, std::vector<OwnedArray> arrays,
                                        bool whole, std::shared_ptr<ThreadPool> copiers) {
  return std::make_shared<HostArrays>(header, std::move(arrays), whole, std::move(copiers));
}

}  // namespace gridgemm::detail
