#pragma once

#include <span>

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// The most rows or columns that scan_rows() takes: the inputs and a result come to 64 bytes at most.
inline Index longest_vector(const Team& team) { return team.chunk() / 64; }

/// One of four vectors, of up to that length, in the team's host scratch. Fresh memory would cost as much in
/// page faults as a GPU's scan does.
template <class T>
std::span<T> scratch_vector(const Team& team, Index number, Index length) {
  static_assert(sizeof(T) <= 48);
  return {reinterpret_cast<T*>(team.host_scratch() + number * longest_vector(team) * 48),
          std::size_t(length)};
}

/// One pass over a matrix, wherever it resides; see kernels::ScanFor. Every rank gives all the inputs and
/// gets all the results. Collective; needs staging.
template <class Result>
void scan_rows(Team& team, const Matrix& matrix, std::span<const typename Result::Input> inputs,
               std::span<Result> totals, std::span<const int> row_inputs = {});

/// Calls visit(row, result) for each stretch of each row, which is scanned with the input `input(row)`.
template <class Result>
void scan_in_blocks(Team& team, const Matrix& matrix, const auto& input, const auto& visit) {
  const Index side = std::min(longest_vector(team), kernels::RowSum::longest_row);
  for (Index row = 0; row < matrix.rows(); row += side) {
    const Index rows = std::min(side, matrix.rows() - row);
    std::vector<int> inputs(rows);
    for (Index i = 0; i < rows; ++i) inputs[i] = input(row + i);
    std::vector<Result> results(rows);
    for (Index col = 0; col < matrix.cols(); col += side) {
      scan_rows<Result>(team, matrix.sub(row, col, rows, std::min(side, matrix.cols() - col)), {}, results,
                        inputs);
      for (Index i = 0; i < rows; ++i) visit(row + i, results[i]);
    }
  }
}

}  // namespace gridgemm::detail
