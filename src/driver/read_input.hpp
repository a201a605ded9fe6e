#pragma once

#include "io/input.hpp"
#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// Null unless reading the matrix decodes chunks.
InputMatrix* compressed(const Matrix& matrix);

/// Whether it is all of an input, or of its transpose, and is read straight from that.
bool is_whole(const Matrix& stored);

/// As read_matrix(), which it calls unless `from` is all of a compressed input. Collective.
void read_input(Team& team, const Matrix& from, const Matrix& to, const Progress& progress = {});

}  // namespace gridgemm::detail
