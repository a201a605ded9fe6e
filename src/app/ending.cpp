#include "app/ending.hpp"

#include <fmt/core.h>
#include <mpi.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace gridgemm::detail {
namespace {

std::atomic<int> last_stop_signal = 0;
std::atomic<int> launcher_signal_count = 0;

void note(int signal) {
  if (signal != SIGCONT) last_stop_signal = signal;
  if (signal != SIGUSR1) ++launcher_signal_count;
}

}  // namespace

// Standard output is flushed as it is written, so this need not wait for a thread that is stuck there.
void print_error(const std::string& message) {
  std::fputs(fmt::format("gridgemm: {}\n", message).c_str(), stderr);
}

void abort_job(Status status, const std::string& message) {
  print_error(message);
  int ranks = 1;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks > 1) MPI_Abort(MPI_COMM_WORLD, int(status));
  std::_Exit(int(status));
}

void catch_signals() {
  struct sigaction action {};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGUSR1, SIGCONT}) sigaction(signal, &action, nullptr);
}

int stop_signal() { return last_stop_signal; }
int launcher_signals() { return launcher_signal_count; }

void die_of(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  std::_Exit(128 + signal);
}

// Time is counted in naps, so that a job that was suspended is not blamed for it.
Deadline::Deadline(double seconds, std::string message)
    : thread_([seconds, text = std::move(message)](const std::stop_token& stop) {
        constexpr std::chrono::duration<double> nap(0.25);
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any woken;
        for (Index naps = 0; double(naps) * nap.count() < seconds; ++naps) {
          if (woken.wait_for(lock, stop, nap, [&] { return stop.stop_requested(); })) return;
        }
        print_error(text);
        std::_Exit(int(Status::failure));
      }) {}

}  // namespace gridgemm::detail
