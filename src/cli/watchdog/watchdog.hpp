#pragma once

#include <condition_variable>
#include <thread>

#include "cli/watchdog/stall_detector.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::detail {

/// Ends a job that has stalled, and names the rank at fault. Each rank has a thread that sends heartbeats to
/// rank 0, which in turn is watched by the last rank, as that is likeliest to be on another node.
class Watchdog {
 public:
  /// Collective; needs MPI_THREAD_MULTIPLE. On a signal this ends the job, unless its result has landed, or
  /// it `stops_itself` on SIGTERM and SIGUSR1.
  Watchdog(const Communicator& world, double timeout, bool stops_itself);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  /// Waits until the ranks that this one watches have come here too, or for the timeout.
  ~Watchdog();

  /// Reports on this monitor from now on, in place of the world's.
  void follow(std::shared_ptr<ProgressMonitor> monitor);

  /// This rank, its host, its devices and its phase.
  [[nodiscard]] std::string who() const;

  /// As abort_job(), from any thread.
  [[noreturn]] void end_job(Status status, const std::string& message) const;

  /// The same, after a moment in which a rank that has died can be named, as that may be the error's cause.
  [[noreturn]] void fail(Status status, const std::string& message);

 private:
  void run();
  [[nodiscard]] Heartbeat heartbeat() const;
  void listen();
  void judge(double seconds);
  void call_roll();
  void answer_signals(double seconds);

  Communicator comm_;
  std::string host_;
  int watcher_;
  double timeout_;
  double interval_;  ///< between heartbeats
  bool stops_itself_;

  mutable std::mutex mutex_;  ///< for the next three
  std::shared_ptr<ProgressMonitor> monitor_;
  bool done_ = false;
  std::condition_variable woken_;

  std::atomic<bool> failing_ = false;

  StallDetector detector_;
  double out_of_step_ = 0;  ///< seconds since a collective call failed here
  int signals_seen_ = 0;
  double roll_call_ = 0;  ///< seconds left in which to look for a rank that has died
  bool named_ = false;
  std::thread thread_;
};

}  // namespace gridgemm::detail
