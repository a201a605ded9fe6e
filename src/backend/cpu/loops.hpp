#pragma once

#include "kernels/random/draw.hpp"
#include "kernels/scan/row_scan.hpp"

// The CPU's counterparts of the CUDA kernels, with the contracts of Device's private methods.

namespace gridgemm::detail::kernels {
struct MaskedCopy;
struct Substitution;
}  // namespace gridgemm::detail::kernels

namespace gridgemm::detail::loops {

void copy(const View& from, const View& to, const kernels::Wide& beta);

/// For views of one order, and a `to` that is too large for the cache: writing it then does not read it
/// first.
void copy_past_cache(const View& from, const View& to);

void copy_triangle(const kernels::MaskedCopy& work);
void substitute(const kernels::Substitution& work);

void fill_random(const View& to, const Runs& rows, const Runs& cols, bool transposed, kernels::Draw draw);
void scan_rows(const View& matrix, const kernels::RowScan& scan);

}  // namespace gridgemm::detail::loops
