#pragma once

#include "check/freivalds.hpp"
#include "check/vectors.hpp"

// Holds single entries of a claim to the bound on rounding error.

namespace gridgemm::detail {

/// Recomputes those rows in the columns of one block, which are dealt as in C, B and C0, and adds what it
/// finds.
void recompute(Vectors& vectors, const Tolerance& tolerance, std::span<const kernels::Suspect> rows,
               const Ownership& of_c, const Ownership& of_b, const Ownership& of_old, const Shape& lengths,
               Finding& found);

/// For a claim with no B, on one device. It is cheapest to judge all entries.
void start_scaled_entries(Vectors& vectors, Inquiry& inquiry, const Tolerance& tolerance);
Finding finish_scaled_entries(Vectors& vectors, Inquiry& inquiry, const Tolerance& tolerance);

/// Adds the judgement of entry (row, column) of that page.
void record(const kernels::Assessment& entry, Index page, Index row, Index column, Finding& found);

}  // namespace gridgemm::detail
