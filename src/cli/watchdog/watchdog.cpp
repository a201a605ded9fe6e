#include "cli/watchdog/watchdog.hpp"

#include <fmt/core.h>

#include <csignal>

#include "cli/watchdog/signals.hpp"
#include "core/clock.hpp"
#include "io/commit/interruption.hpp"
#include "platform/node.hpp"

namespace gridgemm::detail {

Watchdog::Watchdog(const Communicator& world, double timeout, bool stops_itself)
    : comm_(Communicator::duplicate(world.get())),
      host_(host_name()),
      watcher_(comm_.size() == 1   ? MPI_PROC_NULL
               : comm_.rank() == 0 ? comm_.size() - 1
                                   : 0),
      timeout_(timeout),
      interval_(std::max(0.1, comm_.size() / 2000.0)),
      stops_itself_(stops_itself),
      monitor_(world.monitor()) {
  const auto all = comm_.all_gather(who());
  for (int rank = 0; rank < comm_.size(); ++rank) {
    if (comm_.rank() == 0 || (comm_.rank() == comm_.size() - 1 && rank == 0))
      detector_.expect(rank, all[rank]);
  }
  catch_interrupts();
  if (!stops_itself) io::before_landing(pause_for_signals);
  thread_ = std::thread([this] {
    try {
      run();
    } catch (const std::exception& error) {
      const auto lost = detector_.silent(3 * interval_);
      end_job(Status::failure,
              fmt::format("{}: lost touch with {}: {}", who(), lost.value_or("another rank"), error.what()));
    }
  });
}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    done_ = true;
  }
  woken_.notify_all();
  thread_.join();
}

void Watchdog::follow(std::shared_ptr<ProgressMonitor> monitor) {
  const std::lock_guard lock(mutex_);
  monitor_ = std::move(monitor);
}

std::string Watchdog::who() const {
  const std::lock_guard lock(mutex_);
  return fmt::format("rank {} on {}{}", comm_.rank(), host_, monitor_->whereabouts());
}

// The farewell keeps this rank from being named as one that died. Nothing waits for it.
void Watchdog::end_job(Status status, const std::string& message) const {
  const Heartbeat farewell{.done = true};
  MPI_Request request = MPI_REQUEST_NULL;
  if (MPI_Isend(&farewell, sizeof farewell, MPI_BYTE, watcher_, 0, comm_.get(), &request) == MPI_SUCCESS)
    MPI_Request_free(&request);
  abort_job(status, message);
}

void Watchdog::fail(Status status, const std::string& message) {
  failing_ = true;
  if (comm_.size() > 1) std::this_thread::sleep_for(std::chrono::duration<double>(8 * interval_));
  end_job(status, message);
}

Heartbeat Watchdog::heartbeat() const {
  Heartbeat now;
  who().copy(now.who.data(), now.who.size() - 1);
  const std::lock_guard lock(mutex_);
  now.allowance = monitor_->allowance();  // first, as it ends after a beat
  now.beats = monitor_->beats();
  now.waiting = monitor_->waiting();
  now.failing = failing_;
  now.done = done_;
  return now;
}

// A heartbeat is sent only once the last one has been taken, so none pile up for a rank that has stopped.
void Watchdog::run() {
  Heartbeat sent;
  MPI_Request request = MPI_REQUEST_NULL;
  double unsent = interval_;
  double untaken = 0;
  for (Stopwatch nap;;) {
    // Time is counted in naps, so that a job that was suspended is not blamed for it.
    const double seconds = std::min(std::exchange(nap, {}).seconds(), interval_);
    const Heartbeat now = heartbeat();
    detector_.pass(seconds);
    if (comm_.rank() == 0) detector_.hear(0, now);
    if (now.failing) call_roll();
    listen();

    int taken = 0;
    check_mpi(MPI_Test(&request, &taken, MPI_STATUS_IGNORE), "MPI_Test");
    if (taken != 0 && sent.done && detector_.all_done()) return;
    unsent += seconds;
    untaken = taken != 0 ? 0 : untaken + seconds;
    if (taken != 0 && !sent.done && (now.done || unsent >= interval_)) {
      sent = now;
      unsent = 0;
      check_mpi(MPI_Issend(&sent, sizeof sent, MPI_BYTE, watcher_, 0, comm_.get(), &request), "MPI_Issend");
    }
    // Only if those who should have spoken by now are gone too.
    if (untaken > 2 * timeout_ + 10 * interval_)
      end_job(Status::failure, fmt::format("{}: rank {} has stopped answering (--timeout)", who(), watcher_));
    judge(seconds);
    answer_signals(seconds);

    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, std::chrono::milliseconds(now.done ? 1 : 40), [&] { return done_ && !now.done; });
  }
}

void Watchdog::listen() {
  // A probe that finds nothing still moves messages along, which the next one then finds.
  for (int misses = 0; misses < 2;) {
    int found = 0;
    MPI_Status status;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, 0, comm_.get(), &found, &status), "MPI_Iprobe");
    misses = found == 0 ? misses + 1 : 0;
    if (found == 0) continue;
    Heartbeat theirs;
    check_mpi(
        MPI_Recv(&theirs, sizeof theirs, MPI_BYTE, status.MPI_SOURCE, 0, comm_.get(), MPI_STATUS_IGNORE),
        "MPI_Recv");
    detector_.hear(status.MPI_SOURCE, theirs);
    if (theirs.failing) call_roll();
  }
}

void Watchdog::judge(double seconds) {
  std::unique_lock lock(mutex_);
  const std::string fallout = monitor_->fallout();
  lock.unlock();
  // The ranks get a moment to agree on the error, and so to end in good order.
  out_of_step_ += fallout.empty() ? 0 : seconds;
  if (out_of_step_ > std::min(timeout_ / 2, 2.0))
    end_job(Status::failure, fmt::format("{}: {}", who(), fallout));

  const double limit = timeout_ + 2 * interval_;
  if (const auto rank = detector_.silent(limit)) {
    end_job(Status::failure,
            fmt::format("{}: it has not answered for {:g} s (--timeout), so it is stopped, dead or cut off",
                        *rank, timeout_));
  }
  // A rank that falls silent holds the others up, and is the better answer.
  if (comm_.rank() != 0 || detector_.silent(timeout_ / 2 + 2 * interval_)) return;
  if (const auto rank = detector_.stuck(limit)) {
    end_job(Status::failure,
            fmt::format("{}: it is stuck, and no rank has made progress for {:g} s (--timeout)", *rank,
                        timeout_));
  }
}

void Watchdog::call_roll() { roll_call_ = comm_.size() > 1 ? 7 * interval_ : 0; }

// When a rank dies, its launcher knows neither its devices nor its phase, and gives the rest a moment to
// live.
void Watchdog::answer_signals(double seconds) {
  const double patience = 5 * interval_;
  roll_call_ -= seconds;
  const int signal = stop_signal();
  const int count = launcher_signals();
  if (std::exchange(signals_seen_, count) != count) call_roll();
  if (const auto rank = roll_call_ > 0 && !named_ ? detector_.silent(patience) : std::nullopt) {
    print_error(fmt::format("{}: it stopped answering just before the job was ended", *rank));
    named_ = true;
  }
  if (signal == 0 || (stops_itself_ && (signal == SIGTERM || signal == SIGUSR1))) return;
  if (io::withdraw() && (signal != SIGTERM || roll_call_ <= 0)) die_of(signal);
}

}  // namespace gridgemm::detail
