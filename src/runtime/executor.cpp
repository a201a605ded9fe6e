#include "runtime/executor.hpp"

#include "task/dependencies.hpp"

namespace gridgemm::detail {
namespace {

/// The host runs ahead of the device, so it reports a round from this far back, once that is done.
constexpr Index progress_lag = 4;

/// A worker's first events mark those rounds.
constexpr int first_task_event = progress_lag + 1;

Index bytes_received(const Collective& collective, int worker) {
  const bool reduces = collective.kind == Collective::Kind::reduce;
  Index bytes = 0;
  for (const Segment& segment : collective.segments) {
    if ((segment.root == collective.along.place(worker)) == reduces) bytes += segment.bytes;
  }
  return reduces ? (collective.along.size - 1) * bytes : bytes;
}

class Executor {
 public:
  Executor(Team& team, std::span<const std::unique_ptr<TaskSource>> sources) : team_(team) {
    for (const auto& source : sources) members_.push_back({source.get()});
  }

  Index issue(const Progress& progress) {
    Index rounds = 0;
    for (const Member& member : members_) rounds = std::max(rounds, member.source->rounds());
    for (Index round = 0; round < rounds; ++round) {
      for (Member& member : members_) {
        member.tasks = round < member.source->rounds() ? member.source->make_round(round) : 0;
        member.next = 0;
      }
      while (issue_local_tasks() || issue_collective()) {
      }
      if (progress) report(round, rounds, progress);
    }
    Index most = 0;
    for (const Member& member : members_) most = std::max(most, member.received);
    return most;
  }

 private:
  struct Member {
    TaskSource* source;
    Dependencies dependencies;
    std::size_t tasks = 0;  ///< in this round
    std::size_t next = 0;
    std::optional<int> signal;  ///< of the task being issued
    Index received = 0;

    [[nodiscard]] bool done() const { return next == tasks; }
    [[nodiscard]] const Task& task() const { return source->task(next); }
  };

  /// One for each worker that has not reached a collective. Says whether there was any.
  bool issue_local_tasks() {
    bool any = false;
    for (Member& member : members_) {
      if (member.done() || member.task().collective) continue;
      const auto range = name_for_profilers(member);
      open(member);
      member.source->issue(member.next);
      close(member);
      any = true;
    }
    return any;
  }

  /// The one that all workers have reached, but those that are done.
  bool issue_collective() {
    const auto first = std::ranges::find_if_not(members_, &Member::done);
    if (first == members_.end()) return false;
    const auto range = name_for_profilers(*first);
    const Collective* collective = nullptr;
    arguments_.clear();
    for (Member& member : members_) {
      if (member.done()) continue;
      Worker& worker = member.source->worker;
      collective = &*member.task().collective;  // NOLINT(bugprone-unchecked-optional-access)
      open(member);
      arguments_.push_back({worker.endpoint(), worker.scratch(), collective->segments});
      member.received += bytes_received(*collective, worker.number());
    }
    if (collective->kind == Collective::Kind::broadcast) {
      team_.transport().broadcast(collective->along, arguments_);
    } else {
      team_.transport().reduce(collective->along, first->source->word(), arguments_);
    }
    for (Member& member : members_) {
      if (!member.done()) close(member);
    }
    return true;
  }

  static Handle<int> name_for_profilers(const Member& member) {
    const char* name = member.task().name;
    return name == nullptr ? Handle<int>() : member.source->worker.device().range(name);
  }

  static void open(Member& member) {
    Worker& worker = member.source->worker;
    const Task& task = member.task();
    const auto [waits, signal] = member.dependencies.add(task);
    member.signal = signal;
    for (const int event : waits) worker.event(first_task_event + event).hold(task.queue);
    if (task.name != nullptr) worker.timeline().open(task.queue, task.name, task.step);
  }

  static void close(Member& member) {
    Worker& worker = member.source->worker;
    worker.timeline().close();
    if (member.signal) worker.event(first_task_event + *member.signal).record(member.task().queue);
    ++member.next;
  }

  void report(Index round, Index rounds, const Progress& progress) {
    const auto end_of = [&](Index number) -> Event& {
      return members_.front().source->worker.event(int(number % first_task_event));
    };
    end_of(round).record(Queue::compute);
    const Index last = round + 1 == rounds ? round - 1 : round - progress_lag;
    for (Index done = std::max<Index>(round - progress_lag, 0); done <= last; ++done) {
      team_.await(end_of(done));
      progress(double(done + 1) / double(rounds));
    }
  }

  Team& team_;
  std::vector<Member> members_;
  std::vector<CollectiveArgs> arguments_;
};

}  // namespace

Index issue_tasks(Team& team, std::span<const std::unique_ptr<TaskSource>> sources,
                  const Progress& progress) {
  return sources.empty() ? 0 : Executor(team, sources).issue(progress);
}

}  // namespace gridgemm::detail
