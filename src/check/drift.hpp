#pragma once

#include "check/tolerance.hpp"
#include "check/vectors.hpp"

namespace gridgemm::detail {

/// How far a right computation may have taken one entry of A B, beyond the tolerance's rules.
///
/// The bound for one long running sum in single precision exceeds a typical entry, and so does that for
/// shortened operands. Few entries come near those bounds, so this repeats the entry's sum on the host in
/// those ways, and allows twice the error that it sees. Sums in blocks err less than one running sum.
/// Collective.
double drift_of(Vectors& vectors, const kernels::Suspect& row, Index column, const Slack& slack,
                Index longest_k);

}  // namespace gridgemm::detail
