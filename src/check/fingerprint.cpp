#include "check/fingerprint.hpp"

#include <fmt/core.h>

#include "runtime/row_scan.hpp"

namespace gridgemm::detail {

using kernels::scrambled;
using kernels::u64;

std::string fingerprint(Team& team, const Matrix& matrix) {
  const Index side = longest_vector(team);
  u64 total = 0;
  for (Index row = 0; row < matrix.rows(); row += side) {
    const Index rows = std::min(side, matrix.rows() - row);
    const auto hashes = scratch_vector<kernels::RowHash>(team, 0, rows);
    for (Index col = 0; col < matrix.cols(); col += side) {
      const auto keys = scratch_vector<u64>(team, 1, std::min(side, matrix.cols() - col));
      for (Index j = 0; j < std::ssize(keys); ++j) keys[j] = scrambled(col + j + 1);
      scan_rows<kernels::RowHash>(team, matrix.sub(row, col, rows, std::ssize(keys)), keys, hashes);
      // An odd factor loses nothing, and spreads over the sum however the row was cut.
      for (Index i = 0; i < rows; ++i) total += hashes[i].sum * (scrambled(~u64(row + i)) | 1);
    }
  }
  return fmt::format("{:016x}", total);
}

std::string fingerprint(std::string_view text) {
  u64 total = 0;
  for (const char letter : text) total = scrambled(total + static_cast<unsigned char>(letter));
  return fmt::format("{:016x}", total);
}

}  // namespace gridgemm::detail
