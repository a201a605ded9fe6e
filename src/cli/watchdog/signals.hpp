#pragma once

#include <condition_variable>
#include <string>
#include <thread>

#include "gridgemm/types.hpp"

// The ways in which the program ends before its time.

namespace gridgemm::detail {

void print_error(const std::string& message);

/// Ends the job after an error that the other ranks know nothing of, and runs no destructor.
[[noreturn]] void abort_job(Status status, const std::string& message);

/// Once a result has landed nothing is a failure, so that the status says whether the command is to be run
/// again.
int exit_status(Status status);

/// From now on SIGTERM, SIGUSR1 and SIGCONT are only noted, and SIGPIPE is ignored.
void catch_signals();

/// SIGINT and SIGHUP are noted too, unless they were being ignored.
void catch_interrupts();

/// The last that has come of those but SIGCONT; otherwise 0.
int stop_signal();

/// Gives the watchdog time to act on a signal. mpirun sends SIGCONT a second before it ends a job.
void pause_for_signals();

/// How many signals have come that a launcher sends when it ends a job, as it does when a rank has died.
int launcher_signals();

/// Does what that signal would have done.
[[noreturn]] void die_of(int signal);

/// Ends the process, without calling MPI, unless it is destroyed in time.
class Deadline {
 public:
  Deadline(double seconds, std::string message);

 private:
  std::jthread thread_;
};

}  // namespace gridgemm::detail
