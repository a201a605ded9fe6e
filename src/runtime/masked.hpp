#pragma once

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

// What load() and store() of staging.hpp do with a masked matrix. They touch none of its elements outside the
// mask, also where it is in a store.

namespace gridgemm::detail {

void load_masked(Team& team, Worker& worker, Queue queue, const Matrix& from, const Mask& mask,
                 const Share& part, const View& to);
void store_masked(Team& team, Worker& worker, const View& from, const Matrix& to, const Mask& mask,
                  const Share& part);

}  // namespace gridgemm::detail
