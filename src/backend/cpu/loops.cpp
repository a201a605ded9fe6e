#include "backend/cpu/loops.hpp"

#include <array>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/vectorised.hpp"
#include "kernels/random/random.hpp"

namespace gridgemm::detail::loops {
namespace {

using kernels::elements;

/// How many of a view's rows from row i on, up to `most`, are neighbours in its array.
Index row_run(const View& view, Index i, Index most) {
  most = std::min(most, view.rows.run_from(i));
  if (view.row_list == nullptr) return most;
  Index run = 1;
  while (run < most && view.row_list[i + run] == view.row_list[i] + run) ++run;
  return run;
}

/// With non-temporal stores, which the C library keeps for copies far longer than a column. Arm's processors
/// stop reading what they overwrite by themselves.
void stream(void* to, const void* from, std::size_t bytes) {
  auto* target = static_cast<std::byte*>(to);
  const auto* source = static_cast<const std::byte*>(from);
  std::size_t done = 0;
#ifdef __SSE2__
  constexpr std::size_t line = 64;
  done = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % line);
  std::memcpy(target, source, done);
  for (const std::size_t end = bytes - (bytes - done) % line; done < end; done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(target + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + done)));
  }
#endif
  std::memcpy(target + done, source + done, bytes - done);
}

template <class E, bool past_cache = false>
void copy_same_order(const View& from, const View& to, const kernels::Wide& beta) {
  const bool verbatim = from.data != nullptr && !from.conjugate && beta.re == 0 && beta.im == 0;
  // Rows are taken in batches of runs, so that finding the runs is not repeated for each column.
  std::array<Index, 257> starts{};
  for (std::size_t runs = 0; starts.at(runs) < to.rows.count;) {
    starts[0] = starts.at(runs);
    for (runs = 0; runs + 1 < starts.size() && starts[runs] < to.rows.count; ++runs) {
      const Index i = starts[runs];
      const Index length = from.row_list == nullptr ? row_run(to, i, from.rows.run_from(i))
                                                    : row_run(from, i, row_run(to, i, 4096));
      starts[runs + 1] = i + length;
    }
    for (Index j = 0; j < to.cols.count; ++j) {
      for (std::size_t at = 0; at < runs; ++at) {
        const Index i = starts[at];
        const Index run = starts[at + 1] - i;
        const E* source = from.data == nullptr ? nullptr : elements<E>(from) + from.offset(i, j);
        E* target = elements<E>(to) + to.offset(i, j);
        if (verbatim) {
          past_cache ? stream(target, source, run * sizeof(E))
                     : void(std::memcpy(target, source, run * sizeof(E)));
          continue;
        }
        for (Index r = 0; r < run; ++r) {
          update(target[r], source == nullptr ? E{} : source[r].conjugated_if(from.conjugate), beta);
        }
      }
    }
  }
}

/// Goes through a small tile: leading dimensions that are powers of two would otherwise thrash the cache.
template <class E>
void copy_transposing(const View& from, const View& to, const kernels::Wide& beta) {
  constexpr Index side = 32;
  std::array<E, side * side> tile;
  for (Index j = 0, cols = 0; j < to.cols.count; j += cols) {
    cols = row_run(from.transposed(), j, side);
    for (Index i = 0, rows = 0; i < to.rows.count; i += rows) {
      rows = row_run(to, i, side);
      for (Index r = 0; r < rows; ++r) {
        const E* source = elements<E>(from) + from.offset(i + r, j);
        for (Index c = 0; c < cols; ++c) tile[c * side + r] = source[c].conjugated_if(from.conjugate);
      }
      for (Index c = 0; c < cols; ++c) {
        E* target = elements<E>(to) + to.offset(i, j + c);
        for (Index r = 0; r < rows; ++r) update(target[r], tile[c * side + r], beta);
      }
    }
  }
}

/// Down the columns, so that it is vectorised. Hashes are added as integers, so their order is free.
GRIDGEMM_ALL_VECTORISED void hash_columns(const View& matrix,
                                          const kernels::ScanFor<kernels::RowHash>& scan) {
  const Index rows = matrix.rows.count;
  const bool conjugate = matrix.conjugate;
  kernels::RowHash* const hashes = scan.results;
  std::fill_n(hashes, rows, kernels::RowHash{});
  kernels::with_element(matrix.type, [&]<class E>(E) {
    for (Index j = 0; j < matrix.cols.count; ++j) {
      const E* const column = reinterpret_cast<const E*>(matrix.origin()) + j * matrix.ld;
      const auto key = scan.input(j);
      for (Index i = 0; i < rows; ++i) hashes[i].add(column[i].conjugated_if(conjugate), key);
    }
  });
}

template <class E, class Result>
void scan_each_row(const View& matrix, const kernels::ScanFor<Result>& scan) {
  std::fill_n(scan.results, matrix.rows.count, Result{});
  const bool by_columns = matrix.order == Order::column_major;
  const Index row_stride = by_columns ? 1 : matrix.ld;
  const Index col_stride = by_columns ? matrix.ld : 1;
  const Index width = by_columns ? 8 : matrix.cols.count;  // so that a sum stays in registers for a while
  const E* origin = reinterpret_cast<const E*>(matrix.origin());
  for (Index from = 0; from < matrix.cols.count; from += width) {
    const Index to = std::min(from + width, matrix.cols.count);
    for (Index i = 0; i < matrix.rows.count; ++i) {
      Result sum = scan.start(i);
      for (Index j = from; j < to; ++j)
        sum.add(origin[i * row_stride + j * col_stride].conjugated_if(matrix.conjugate), scan.input(j));
      scan.results[i].merge(sum);
    }
  }
}

}  // namespace

void copy(const View& from, const View& to, const kernels::Wide& beta) {
  kernels::with_element(to.type, [&]<class E>(E) {
    (from.order == to.order ? copy_same_order<E> : copy_transposing<E>)(from, to, beta);
  });
}

void copy_past_cache(const View& from, const View& to) {
  kernels::with_element(to.type, [&]<class E>(E) { copy_same_order<E, true>(from, to, {}); });
#ifdef __SSE2__
  _mm_sfence();
#endif
}

void fill_random(const View& to, const Runs& rows, const Runs& cols, bool transposed, kernels::Draw draw) {
  kernels::with_element(to.type, [&]<class E>(E) {
    for (Index j = 0; j < cols.count; ++j) {
      const Index col = cols[j];
      for (Index i = 0; i < rows.count; ++i) {
        const Index row = rows[i];
        elements<E>(to)[to.offset(i, j)] =
            kernels::random_element<E>(draw, transposed ? col : row, transposed ? row : col);
      }
    }
  });
}

void scan_rows(const View& matrix, const kernels::RowScan& scan) {
  const auto* const hash = std::get_if<kernels::ScanFor<kernels::RowHash>>(&scan);
  if (hash != nullptr && matrix.order == Order::column_major) return hash_columns(matrix, *hash);
  const auto run = [&](const auto& typed) {
    kernels::with_element(matrix.type, [&]<class E>(E) { scan_each_row<E>(matrix, typed); });
  };
  std::visit(run, scan);
}

}  // namespace gridgemm::detail::loops
