#include "platform/launcher.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "core/clock.hpp"

namespace gridgemm::detail {
namespace {

std::optional<int> first_set(const Environment& environment, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto number = environment(name)) return number;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> number_in_environment(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  int number = 0;
  if (text == nullptr || std::from_chars(text, text + std::strlen(text), number).ec != std::errc{})
    return std::nullopt;
  return number;
}

// SLURM's variables come last: under another launcher inside a job, they are those of its daemons.

std::optional<int> launchers_rank(const Environment& environment) {
  return first_set(environment, {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK",
                                 "PALS_RANKID", "SLURM_PROCID"});
}

std::optional<int> launchers_rank_on_node(const Environment& environment) {
  return first_set(environment, {"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                 "PALS_LOCAL_RANKID", "SLURM_LOCALID"});
}

bool is_launcher(std::string_view program) {
  constexpr std::array beginnings{"mpirun", "mpiexec", "orte", "prte", "hydra_", "srun"};
  return std::ranges::any_of(beginnings, [&](const char* name) { return program.starts_with(name); });
}

void wait_until_read(int pipe) {
  int unread = 0;
  for (const Stopwatch waited; ioctl(pipe, FIONREAD, &unread) == 0 && unread > 0 && waited.seconds() < 1;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace gridgemm::detail
