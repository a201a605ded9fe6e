#pragma once

#include "driver/context.hpp"
#include "io/input.hpp"
#include "runtime/matrix.hpp"

// Copies between matrices in any layouts, memories and stores.

namespace gridgemm::detail {

/// Null unless reading the matrix decodes chunks.
InputMatrix* compressed(const Matrix& matrix);

/// Whether it is all of an input, or of its transpose, and is read straight from that.
bool is_whole(const Matrix& stored);

/// As read_matrix(), which it calls unless `from` is all of a compressed input. Collective.
void read_input(Team& team, const Matrix& from, const Matrix& to, const Progress& progress = {});

/// to = from. Collective.
void copy_matrix(Context& context, const Matrix& from, const Matrix& to, const Progress& progress = {});

/// The same, for part of a product. Under `check`, a copy between workers is held to the original's
/// fingerprint, and Status::check_failed is thrown if it differs.
void move_matrix(Context& context, const Matrix& from, const Matrix& to, bool check,
                 const Progress& progress = {});

/// Whether no element changes its worker between the two.
bool stays(const Matrix& x, const Matrix& y);

/// Whether it is in a store that suits any layout.
inline bool is_loose(const Matrix& matrix) { return matrix.store() && matrix.store()->whole(); }

/// A temporary in the layout of `matrix`. No plan counts it, so it goes wherever there is room. Collective.
Matrix allocate_like(Team& team, const Matrix& matrix, Residence preferred = Residence::device);

}  // namespace gridgemm::detail
