#pragma once

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

// Whole matrices between memory and a store, in collective transfers of a chunk each. The two matrices have
// one layout, so each rank touches only its share. These are collective, need staging, and agree on errors.

namespace gridgemm::detail {

void read_matrix(Team& team, const Matrix& from, const Matrix& to, const Progress& progress = {});
void write_matrix(Team& team, const Matrix& from, const Matrix& to, const Progress& progress = {});

/// to += beta * from, with the roundings of a product's beta. Either may be in memory or in a store.
void add_matrix(Team& team, Scalar beta, const Matrix& from, const Matrix& to);

/// Calls `produce` for each chunk of `to`, wherever it resides. That stores the chunk in the matrix it is
/// given.
void write_chunks(Team& team, const Matrix& to, const Progress& progress,
                  const std::function<void(Worker&, const Matrix&, const Share&)>& produce);

}  // namespace gridgemm::detail
