#pragma once

#include "cli/options/settings.hpp"

namespace gridgemm::detail {

/// Prints a file's entries. It needs neither MPI nor a context.
void run_ls(const Settings& settings);

/// False in all but one of the copies that mpirun or srun has started. It needs no MPI.
bool is_first_process();

}  // namespace gridgemm::detail
