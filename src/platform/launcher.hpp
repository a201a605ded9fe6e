#pragma once

#include <functional>
#include <optional>
#include <string_view>

// What mpirun, srun and the like tell a process through its environment, and how they take its output.
// Nothing here calls MPI.

namespace gridgemm::detail {

/// The value of an environment variable, if it is set to a number.
std::optional<int> number_in_environment(const char* name);
using Environment = std::function<std::optional<int>(const char*)>;

/// The process's number in the whole job, and among the job's on its node.
std::optional<int> launchers_rank(const Environment& environment);
std::optional<int> launchers_rank_on_node(const Environment& environment);

/// Whether a program of that name is a launcher, or a daemon of one.
bool is_launcher(std::string_view program);

/// Waits up to a second for the reader of a pipe to empty it. On MPI_Abort, MPICH's launcher drops what it
/// has not read.
void wait_until_read(int pipe);

}  // namespace gridgemm::detail
