#include "cli/output/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <utility>

namespace gridgemm::detail {
namespace {

constexpr double bar_period = 0.1;
constexpr double log_period = 10;
constexpr int bar_width = 30;
constexpr const char* erase_line = "\x1b[K";

std::string format_duration(double seconds) {
  const auto whole = Index(std::ceil(std::min(seconds, 1e9)));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

bool parent_has_terminal(int descriptor) {
  std::error_code unknown;
  const std::string target =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", getppid(), descriptor), unknown);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

}  // namespace

const char* name(Phase phase) {
  static constexpr std::array names{"read", "multiply", "verify", "write"};
  return names.at(std::size_t(phase));
}

bool output_is_terminal() {
  if (isatty(STDOUT_FILENO) == 0) return false;
  // Open MPI gives each rank a pseudo-terminal as its output even when mpirun writes to a log, so mpirun's
  // own streams decide. A wrapper script between the two has a pipe as its error stream, and gets plain
  // lines.
  return std::getenv("OMPI_COMM_WORLD_RANK") == nullptr ||
         (parent_has_terminal(STDOUT_FILENO) && parent_has_terminal(STDERR_FILENO));
}

std::string ProgressDisplay::update(Phase phase, double fraction, double now) {
  fraction = fraction > 0 ? std::min(fraction, 1.0) : 0;
  const auto [entry, fresh] = starts_.try_emplace(phase, Sample{now, fraction});
  Sample& start = entry->second;
  if (fraction < start.fraction) start = {now, fraction};
  if (!fresh && now - printed_at_ < (terminal_ ? bar_period : log_period)) return "";
  printed_at_ = now;

  if (!terminal_ && fresh && fraction == 0) return fmt::format("  {}\n", name(phase));
  std::string state = fmt::format("{:3}%", int(100 * fraction));
  if (fraction > start.fraction && fraction < 1) {
    const double left = (now - start.time) * (1 - fraction) / (fraction - start.fraction);
    state += fmt::format(", {} left", format_duration(left));
  }
  if (!terminal_) return fmt::format("  {:<9}{}\n", name(phase), state);
  drawn_ = true;
  const std::string done(std::size_t(fraction * bar_width), '#');
  return fmt::format("  {:<9}[{:.<{}}] {}{}\r", name(phase), done, bar_width, state, erase_line);
}

std::string ProgressDisplay::clear() { return std::exchange(drawn_, false) ? erase_line : ""; }

}  // namespace gridgemm::detail
