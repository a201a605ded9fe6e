#include "cli/watchdog/signals.hpp"

#include <fmt/core.h>
#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "io/commit/interruption.hpp"
#include "platform/launcher.hpp"

namespace gridgemm::detail {
namespace {

std::atomic<int> last_stop_signal = 0;
std::atomic<int> launcher_signal_count = 0;
std::atomic<std::chrono::steady_clock::time_point> last_signal_time;

void note(int signal) {
  if (signal != SIGCONT) last_stop_signal = signal;
  if (signal == SIGTERM || signal == SIGCONT) ++launcher_signal_count;
  last_signal_time = std::chrono::steady_clock::now();
}

void catch_signal(int signal) {
  struct sigaction action {};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

// Standard output is flushed as it is written, so this need not wait for a thread that is stuck there.
void print_error(const std::string& message) {
  std::fputs(fmt::format("gridgemm: {}\n", message).c_str(), stderr);
}

void abort_job(Status status, const std::string& message) {
  print_error(message);
  wait_until_read(STDERR_FILENO);
  int ranks = 1;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks > 1) MPI_Abort(MPI_COMM_WORLD, exit_status(status));
  std::_Exit(exit_status(status));
}

int exit_status(Status status) { return io::has_landed() ? 0 : int(status); }

void catch_signals() {
  for (const int signal : {SIGTERM, SIGUSR1, SIGCONT}) catch_signal(signal);
  std::signal(SIGPIPE, SIG_IGN);
}

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGHUP}) {
    struct sigaction before {};
    if (sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN) catch_signal(signal);
  }
}

void pause_for_signals() {
  const auto latest = [] { return last_signal_time.load() + std::chrono::milliseconds(1300); };
  while (std::chrono::steady_clock::now() < latest()) std::this_thread::sleep_until(latest());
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
        std::_Exit(exit_status(Status::failure));
      }) {}

}  // namespace gridgemm::detail
