#include "backend/cpu/cpu_residues.hpp"

#include <cblas.h>

#include <cmath>

#include "kernels/residue/rebuild.hpp"
#include "kernels/residue/split.hpp"

namespace gridgemm::detail {
namespace {

using namespace kernels;

constexpr Index stretch = 64;

/// Adds a stretch of a line, which is zero beyond the operand.
template <class E, int Words>
void add_stretch(const SplitCall& call, int sign, Index line, Index k,
                 std::array<Integers<E, Words>, stretch>& sums) {
  const View& from = call.from;
  if (sign == 0 || line >= from.rows.count) return;
  const int scale = call.lines.scale(call.lines[line]);
  for (Index l = 0; l < std::min(stretch, from.cols.count - k); ++l) {
    sums[l].add(
        sign, {elements<E>(from)[from.offset(line, k + l)].conjugated_if(from.conjugate), scale, call.lines});
  }
}

template <class E, int Words>
void split_stretch(const SplitCall& call, const SplitTable& table, Index line, Index k) {
  for (int product = 0; product < (call.quartered ? 7 : 1); ++product) {
    std::array<Integers<E, Words>, stretch> integers{};
    for (int q = 0; q < (call.quartered ? 4 : 1); ++q) {
      add_stretch(call, call.quartered ? call.mixture[product][q] : 1, line + q / 2 * call.to.lines,
                  k + q % 2 * call.to.length, integers);
    }
    for (int p = 0; p < table.planes; ++p) {
      const SplitTable::Plane plane = table.of[p];
      std::byte* target = call.to.line(product * table.planes + p, line) + k;
      for (Index l = 0; l < stretch; ++l) target[l] = std::byte(integers[l].residue(plane));
    }
  }
  for (Index l = k; call.infinities && l < k + stretch; ++l) {
    const double element =
        l < call.from.cols.count ? elements<E>(call.from)[call.from.offset(line, l)].re() : 0;
    call.to.line(table.planes, line)[l] = std::byte(kind_of(element));
  }
}

/// Works in square tiles, three of which fill the workspace.
void multiply_plane(const PlaneProduct& call, int p, const Modulus& modulus) {
  constexpr Index exact_depth = 1024;  // 2^10 products of at most 2^14 fit a float's 24 bits
  const Index side =
      std::min(Index(std::sqrt(double(call.workspace_bytes) / 3 / sizeof(float))), exact_depth);
  auto* x = reinterpret_cast<float*>(call.workspace);
  float* y = x + side * side;
  float* product = y + side * side;
  const auto to_floats = [&](const Planes& from, Index line, Index k, Index depth, float* to) {
    const Index lines = std::min(side, from.lines - line);
    for (Index i = 0; i < lines; ++i)
      std::copy_n(reinterpret_cast<const std::int8_t*>(from.line(p, line + i) + k), depth, to + i * side);
    return lines;
  };

  for (Index k = 0; k < call.x.length; k += side) {
    const Index depth = std::min(side, call.x.length - k);
    const bool first = call.first && k == 0;
    for (Index i = 0; i < call.x.lines; i += side) {
      const Index rows = to_floats(call.x, i, k, depth, x);
      for (Index j = 0; j < call.y.lines; j += side) {
        const Index cols = to_floats(call.y, j, k, depth, y);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, blasint(rows), blasint(cols), blasint(depth), 1,
                    x, blasint(side), y, blasint(side), 0, product, blasint(side));
        for (Index r = 0; r < rows; ++r) {
          std::byte* sums = call.sums.line(p, i + r) + j;
          const float* terms = product + r * side;
          for (Index c = 0; c < cols; ++c)
            sums[c] = std::byte(modulus.reduce(std::int32_t(terms[c]) + (first ? 0 : int(sums[c]))));
        }
      }
    }
  }
}

}  // namespace

void CpuResidues::split(const SplitCall& call, const Moduli& moduli) {
  submit_([call, &moduli] {
    with_integers(call.from.type, moduli.split.words, [&]<class E, class Words>(E, Words) {
      for (Index k = 0; k < call.to.length; k += stretch) {
        for (Index line = 0; line < call.to.lines; ++line)
          split_stretch<E, Words::value>(call, moduli.split, line, k);
      }
    });
  });
}

void CpuResidues::multiply(const PlaneProduct& call, const Moduli& moduli) {
  submit_([call, &table = moduli.moduli] {
    for (int p = 0; p < call.products * table.planes; ++p)
      multiply_plane(call, p, table.of[p % table.planes]);
    for (Index i = 0; call.infinities && i < call.x.lines; ++i) {
      for (Index j = 0; j < call.y.lines; ++j) mark_infinities(call, table.planes, i, j);
    }
  });
}

void CpuResidues::widen(const Residues& from, const Residues& to, int planes) {
  for (Index j = 0; j < to.at.cols.count; ++j) {
    for (Index i = 0; i < to.at.rows.count; ++i) kernels::widen(from, to, planes, i, j);
  }
}

void CpuResidues::rebuild(const RebuildCall& call, const Moduli& moduli) {
  with_remainders(call, moduli.rebuild, [&]<class E, class Limbs, class Group>(E, Limbs, Group) {
    for (Index j = 0; j < call.to.cols.count; ++j) {
      for (Index i = 0; i < call.to.rows.count; i += Group::value) {
        Rebuilder<E, Limbs::value, Group::value>(call, moduli.rebuild, moduli.moduli, i).column(j);
      }
    }
  });
}

}  // namespace gridgemm::detail
