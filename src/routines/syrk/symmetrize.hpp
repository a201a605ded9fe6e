#pragma once

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

// These overwrite what is below a square matrix's diagonal by what is above it, bit for bit. Op::c conjugates
// it, and makes the diagonal real; Op::t does neither.

namespace gridgemm::detail {

/// Of a plain view in the device's memory. It only issues the work.
void symmetrize(Device& device, Queue queue, const View& square, Op op);

/// Of these rows of a matrix in any layout and place; the rows above them are final. It needs staging, and
/// unless the matrix is on one device it works in the first `scratch_bytes` of scratch. Collective.
void symmetrize(Team& team, const Matrix& square, const Runs& rows, Op op, Index scratch_bytes);

/// A matrix on the devices that starts `offset` bytes into each worker's scratch.
Matrix in_scratch(Team& team, const Operand& operand, Type type, Index offset);

}  // namespace gridgemm::detail
