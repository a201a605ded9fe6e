#include "engine/executor.hpp"

#include "engine/local_product.hpp"
#include "plan/schedule.hpp"

namespace gridgemm::detail {
namespace {

/// What a timeline calls a task; null if it has nothing to do.
struct Naming {
  const Plan& plan;
  const char* operator()(const Pack& pack) const { return pack.moves.empty() ? nullptr : "pack"; }
  const char* operator()(const Broadcast& broadcast) const {
    return broadcast.segments.empty()             ? nullptr
           : broadcast.along == plan.grid.along_n ? "broadcast A"
                                                  : "broadcast B";
  }
  const char* operator()(const Convert& /*convert*/) const { return "convert"; }
  const char* operator()(const Multiply& multiply) const {
    return multiply.of_c.elements() == 0 ? nullptr : "multiply";
  }
  const char* operator()(const Gather& gather) const { return gather.moves.empty() ? nullptr : "gather"; }
  const char* operator()(const Reduce& reduce) const { return reduce.segments.empty() ? nullptr : "reduce"; }
  const char* operator()(const Finish& finish) const {
    return finish.move.to.rows.count * finish.move.to.cols.count == 0 ? nullptr : "finish";
  }
};

/// Issues the tasks of this rank's workers side by side, so that one transport call serves them all.
class Executor {
 public:
  Executor(Team& team, const Plan& plan, const Product& product) : team_(team), naming_{plan} {
    for (Worker& worker : team.workers()) {
      if (worker.number() >= plan.grid.size()) break;
      lanes_.push_back(
          {&worker, LocalProduct::make(team, worker, plan, product), Schedule(plan, worker.number())});
    }
  }

  /// Returns the most bytes that a worker receives.
  Index issue(const Progress& progress) {
    const Index rounds = lanes_.empty() ? 0 : lanes_.front().schedule.rounds();
    for (Index step = 0; step < rounds; ++step) {
      for (Lane& lane : lanes_) lane.tasks = lane.schedule.round(step);
      for (std::size_t i = 0; i < lanes_.front().tasks.size(); ++i) issue_task(i);
      if (progress) report(step, rounds, progress);
    }
    Index most = 0;
    for (const Lane& lane : lanes_) most = std::max(most, lane.received);
    return most;
  }

 private:
  struct Lane {
    Worker* worker;
    std::unique_ptr<LocalProduct> local;
    Schedule schedule;
    std::vector<Task> tasks;
    Queue queue = Queue::compute;  ///< of the task being issued
    Index received = 0;
  };

  void issue_task(std::size_t i) {
    const Lane& first = lanes_.front();
    const char* label = std::visit(naming_, first.tasks[i].work);
    const auto range = label == nullptr ? Handle<int>() : first.worker->device().range(label);
    for (Lane& lane : lanes_) {
      const Task& task = lane.tasks[i];
      lane.queue = task.queue;
      for (const int event : task.waits) lane.worker->event(event).hold(task.queue);
      if (const char* name = std::visit(naming_, task.work))
        lane.worker->timeline().open(task.queue, name, task.step);
      std::visit([&](const auto& work) { this->start(lane, work); }, task.work);
      if (parties_.empty()) lane.worker->timeline().close();
    }
    if (const auto* broadcast = std::get_if<Broadcast>(&first.tasks[i].work)) {
      team_.transport().broadcast(broadcast->along, parties_);
    } else if (const auto* reduce = std::get_if<Reduce>(&first.tasks[i].work)) {
      team_.transport().reduce(reduce->along, first.local->word(), parties_);
    }
    parties_.clear();
    for (Lane& lane : lanes_) {
      lane.worker->timeline().close();
      for (const int event : lane.tasks[i].signals) lane.worker->event(event).record(lane.tasks[i].queue);
    }
  }

  static void start(Lane& lane, const Pack& pack) {
    for (const Move& move : pack.moves) lane.local->pack(lane.queue, move);
  }
  static void start(Lane& lane, const Convert& convert) { lane.local->convert(convert); }
  static void start(Lane& lane, const Multiply& multiply) { lane.local->multiply(multiply); }
  static void start(Lane& lane, const Gather& gather) {
    for (const Move& move : gather.moves) lane.local->gather(move);
  }
  static void start(Lane& lane, const Finish& finish) { lane.local->finish(finish.move); }

  void start(Lane& lane, const Broadcast& broadcast) {
    parties_.push_back({lane.worker->endpoint(), lane.worker->scratch(), broadcast.segments});
    for (const Segment& segment : broadcast.segments) {
      if (segment.root != broadcast.along.place(lane.worker->number())) lane.received += segment.bytes;
    }
  }

  void start(Lane& lane, const Reduce& reduce) {
    parties_.push_back({lane.worker->endpoint(), lane.worker->scratch(), reduce.segments});
    for (const Segment& segment : reduce.segments) {
      if (segment.root == reduce.along.place(lane.worker->number()))
        lane.received += (reduce.along.size - 1) * segment.bytes;
    }
  }

  /// The host runs ahead of the device, so it reports a step from a few rounds back, once that is done.
  void report(Index step, Index rounds, const Progress& progress) {
    constexpr Index lag = 4;
    const Lane& lane = lanes_.front();
    const auto tick = [&](Index number) -> Event& {
      return lane.worker->event(lane.schedule.events() + int(number % (lag + 1)));
    };
    tick(step).record(Queue::compute);
    const Index last = step + 1 == rounds ? step - 1 : step - lag;
    for (Index done = std::max<Index>(step - lag, 0); done <= last; ++done) {
      team_.await(tick(done));
      progress(double(done + 1) / double(rounds));
    }
  }

  Team& team_;
  Naming naming_;
  std::vector<Lane> lanes_;
  std::vector<Party> parties_;
};

}  // namespace

void prepare(Team& team, const Plan& plan, bool with_scratch) {
  team.reserve(plan.chunk, with_scratch ? Geometry(plan).scratch_bytes() : 0);
  for (const Fiber& fiber : {plan.grid.along_n, plan.grid.along_m, plan.grid.along_k}) team.connect(fiber);
}

Index start(Team& team, const Plan& plan, const Product& product, const Progress& progress) {
  const Plan used = product.alpha == 0.0 ? plan.with_k(0) : plan;  // as in BLAS, A and B are then not read
  Index received = 0;
  team.start([&] { received = Executor(team, used, product).issue(progress); });
  return received;
}

Index execute(Team& team, const Plan& plan, const Product& product) {
  const Index received = start(team, plan, product);
  team.finish();
  return received;
}

}  // namespace gridgemm::detail
