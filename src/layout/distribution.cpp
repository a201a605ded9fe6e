#include "layout/distribution.hpp"

namespace gridgemm::detail {
namespace {

/// The owner that worker number `offset` would be along one axis.
int proc_at(int offset, const Spread& spread, int procs) {
  const int outer = offset / spread.outer_stride % (procs / spread.inner);
  return offset / spread.inner_stride % spread.inner + outer * spread.inner;
}

}  // namespace

Share Distribution::share(int worker_number) const {
  if (worker_number < base) return {};
  const int row_proc = proc_at(worker_number - base, row_spread, rows.procs);
  const int col_proc = proc_at(worker_number - base, col_spread, cols.procs);
  if (worker(row_proc, col_proc) != worker_number) return {};
  return {rows.owned(row_proc), cols.owned(col_proc)};
}

}  // namespace gridgemm::detail
