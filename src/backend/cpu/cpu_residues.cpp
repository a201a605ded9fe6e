#include "backend/cpu/cpu_residues.hpp"

#include <cmath>
#include <span>

#include "backend/cpu/cblas.hpp"
#include "kernels/residue/rebuild.hpp"
#include "kernels/residue/split.hpp"

namespace gridgemm::detail {
namespace {

using namespace kernels;

constexpr Index stretch = 64;

/// Zero beyond the operand.
template <class E>
E element_at(const View& from, Index line, Index k) {
  if (line >= from.rows.count || k >= from.cols.count) return {};
  return elements<E>(from)[from.offset(line, k)].conjugated_if(from.conjugate);
}

/// Calls work(line, k) for the start of each stretch of each line.
template <class Work>
void for_each_stretch(const Planes& planes, Work work) {
  for (Index k = 0; k < planes.length; k += stretch) {
    for (Index line = 0; line < planes.lines; ++line) work(line, k);
  }
}

template <class E, int Words>
void split_stretch(const SplitCall& call, const SplitTable& table, Index line, Index k) {
  std::array<Integers<E, Words>, stretch> integers{};
  for (const auto& [row, col, sign] : std::span(call.quarters.terms).first(call.quarters.count)) {
    const Index i = line + row * call.to.lines;
    if (i >= call.from.rows.count) continue;
    const int scale = call.lines.scale(call.lines[i]);
    const Index first = k + col * call.to.length;
    for (Index l = first; l < std::min(first + stretch, call.from.cols.count); ++l)
      integers[l - first].add(element_at<E>(call.from, i, l), sign, scale + call.shift(l), call.lines);
  }
  for (int p = 0; p < table.planes; ++p) {
    const SplitTable::Plane plane = table.of[p];
    std::byte* target = call.to.line(p, line) + k;
    for (Index l = 0; l < stretch; ++l) target[l] = std::byte(integers[l].residue(plane));
  }
  for (Index l = k; call.infinities && l < k + stretch; ++l)
    call.to.line(table.planes, line)[l] = std::byte(kind_of(element_at<E>(call.from, line, l).re()));
}

/// Works in square tiles, three of which fill the workspace.
void multiply_plane(const PlaneProduct& call, int p, const Modulus modulus) {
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
    for (Index i = 0; i < call.x.lines; i += side) {
      const Index rows = to_floats(call.x, i, k, depth, x);
      for (Index j = 0; j < call.y.lines; j += side) {
        const Index cols = to_floats(call.y, j, k, depth, y);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, int(rows), int(cols), int(depth), 1, x,
                    int(side), y, int(side), 0, product, int(side));
        for (Target target : std::span(call.targets).first(call.target_count)) {
          target.first = target.first && k == 0;
          const Index length = std::min(cols, target.sums.length - j);
          for (Index r = 0; r < std::min(rows, target.sums.lines - i); ++r) {
            for (Index c = 0; c < length; ++c)
              target.add(p, i + r, j + c, std::int32_t(product[r * side + c]), modulus);
          }
        }
      }
    }
  }
}

}  // namespace

void CpuResidues::split(const SplitCall& call, const Moduli& moduli) {
  submit_([call, &moduli] {
    with_integers(call.from.type, moduli.split.words, [&]<class E, class Words>(E, Words) {
      for_each_stretch(
          call.to, [&](Index line, Index k) { split_stretch<E, Words::value>(call, moduli.split, line, k); });
    });
  });
}

void CpuResidues::take_magnitudes(const SplitCall& call, int planes) {
  submit_([call, planes] {
    with_element(call.from.type, [&]<class E>(E) {
      for_each_stretch(call.to, [&](Index line, Index k) {
        const int scale = call.lines[line].magnitude_scale;
        for (Index l = k; l < k + stretch; ++l) {
          const E element = element_at<E>(call.from, line, l);
          for (int p = 0; p < planes; ++p)
            call.to.line(p, line)[l] = std::byte(magnitude_byte(element, scale + call.shift(l), p));
        }
      });
    });
  });
}

void CpuResidues::multiply(const PlaneProduct& call, const ModulusTable& moduli) {
  submit_([call, table = moduli] {
    for (int p = 0; p < table.planes; ++p) multiply_plane(call, p, table.of[p]);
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

void CpuResidues::assess(const AssessCall& call) {
  for (Index j = 0; j < call.from.at.cols.count; ++j) {
    const Line col = call.cols[j];
    for (Index i = 0; i < call.from.at.rows.count; ++i) {
      const Line& row = call.rows[i];
      const std::byte* entry = call.from.entry(i, j);
      call.blocks(row.block, col.block).add(row, col, call.rules, call.magnitudes(entry), call.terms(entry));
    }
  }
}

}  // namespace gridgemm::detail
