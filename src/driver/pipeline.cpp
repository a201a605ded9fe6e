#include "driver/pipeline.hpp"

#include "backend/cpu/cpu_device.hpp"
#include "backend/mpi/mpi_transport.hpp"
#include "core/clock.hpp"
#include "driver/copy.hpp"
#include "driver/gram.hpp"
#include "driver/phases.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

/// A team's workers again, with queues and staging of their own. So their reads and writes neither wait for
/// the team's product nor hold it up. Their memory counts against the team's caps.
class Movers {
 public:
  Movers(Team& team, Index chunk) {
    const auto count = std::ssize(team.workers());
    Team::Members members{.memory = device_chunks * chunk,
                          .host_memory = ((ring_chunks + bounce_chunks) * count + check_chunks) * chunk};
    team.comm().agree([&] {
      held_.push_back(team.host_budget().reserve(members.host_memory));
      for (const Worker& worker : team.workers()) {
        held_.push_back(worker.budget().reserve(members.memory));
        // On the CPU a twin would share the compute thread.
        members.devices.push_back(worker.device().is_host() ? std::move(make_cpu_devices(1, 1).front())
                                                            : worker.device().twin());
      }
    });
    team_ = std::make_unique<Team>(team.comm().twin(), std::move(members),
                                   [](const Communicator& comm, const WorkerMap& workers,
                                      const auto& /*devices*/) { return make_mpi_transport(comm, workers); });
    team_->reserve(chunk);
  }

  [[nodiscard]] Team& team() const { return *team_; }

 private:
  std::vector<Handle<Index>> held_;
  std::unique_ptr<Team> team_;
};

/// The time from now until the work that has been issued by stop() is done, on a device.
class DeviceWatch {
 public:
  explicit DeviceWatch(Device& device)
      : start_(device.make_stamp()), computed_(device.make_stamp()), stored_(device.make_stamp()) {
    start_->record(Queue::compute);
  }

  void stop() {
    computed_->record(Queue::compute);
    stored_->record(Queue::store);
  }

  [[nodiscard]] double seconds() const {
    return std::max(computed_->since(*start_), stored_->since(*start_));
  }

 private:
  std::unique_ptr<Stamp> start_;
  std::unique_ptr<Stamp> computed_;
  std::unique_ptr<Stamp> stored_;
};

void add_buffers(const PipelinedPlan& plan, Outcome& outcome) {
  outcome.memory.planned += plan.buffers.device;
  outcome.host_memory.planned += plan.buffers.host * plan.machine.workers_per_rank;
}

}  // namespace

Outcome describe_pipelined(const PipelinedPlan& plan, const Shape& shape, const Choices& choices) {
  Outcome outcome = describe_plan(plan.slab, choices, plan.machine);
  outcome.shape = shape;
  outcome.predicted_seconds *= double(plan.slabs);
  add_buffers(plan, outcome);
  return outcome;
}

Pipeline::Pipeline(Context& context, const PipelinedPlan& plan, const Shape& shape, const Choices& choices,
                   bool check)
    : context_(context),
      plan_(plan),
      shape_(shape),
      check_(check),
      multiplier_(context.team(), plan.machine, plan.slab, choices),
      planned_(describe_pipelined(plan, shape, choices)) {}

/// Slabs are equal, so the last one may repeat a few lines.
Index Pipeline::first_line(Index number) const {
  return std::min(number * plan_.lines(), (plan_.of_rows ? shape_.m : shape_.n) - plan_.lines());
}

Matrix Pipeline::slab_of(const Matrix& stored, const Matrix& buffer, Index number) const {
  const Index first = first_line(number);
  return stored.sub(plan_.of_rows ? first : 0, plan_.of_rows ? 0 : first, buffer.rows(), buffer.cols())
      .laid_out(buffer.layout());
}

Outcome Pipeline::multiply(const Product& slab, const std::function<void()>& meanwhile) {
  Team& team = context_.team();
  const auto working = team.expect_on_gpus(10 + 20 * multiplier_.outcome().predicted_seconds);
  Driver driver(context_, multiplier_, check_);
  DeviceWatch watch(team.workers().front().device());
  const Outcome::Split split = split_of(team, [&] {
    driver.start(slab);
    team.start([&] { watch.stop(); });
    try {
      meanwhile();
    } catch (const Error& error) {
      if (error.on_all_ranks()) team.finish();
      throw;
    }
    team.finish();
  });
  Outcome outcome;
  const double checking = time_together(team.comm(), [&] { outcome = driver.finish(); });
  outcome.seconds = {.multiply = team.comm().max(watch.seconds()), .verify = check_ ? checking : 0};
  outcome.split = split;
  return outcome;
}

Outcome Pipeline::run(const Product& stored, const Observer& observer) {
  Team& team = context_.team();
  const Plan& plan = multiplier_.plan();
  const auto stays = plan_.of_rows ? &Product::b : &Product::a;
  const auto moves = plan_.of_rows ? &Product::a : &Product::b;
  const auto allocate = [&](Operand operand) {
    operand.borrowed = false;
    return Matrix::allocate(team, operand, plan.type);
  };
  std::array<Product, 2> buffers;
  std::optional<Movers> movers;
  const auto read = [&](Index number, const Progress& progress) {
    const Matrix& buffer = buffers.at(number % 2).*moves;
    read_matrix(movers->team(), slab_of(unconjugated(stored.*moves), buffer, number), buffer, progress);
  };
  const auto write = [&](Index number, const Progress& progress) {
    const Matrix& buffer = buffers.at(number % 2).c;
    write_matrix(movers->team(), buffer, slab_of(stored.c, buffer, number), progress);
  };

  Outcome::Seconds io;
  io.read = time_phase(team.comm(), observer, Phase::read, [&] {
    multiplier_.prepare();
    movers.emplace(team, plan.chunk);
    const Matrix staying = allocate(plan_.of_rows ? plan.b : plan.a);
    for (Product& buffer : buffers) {
      buffer = {.alpha = stored.alpha, .beta = stored.beta, .c = allocate(plan.c)};
      buffer.*stays = staying;
      buffer.*moves = allocate(plan_.of_rows ? plan.a : plan.b);
    }
    const Progress progress = progress_of(observer, Phase::read);
    copy_matrix(context_, unconjugated(stored.*stays), staying, part_of(progress, 0, 0.9));
    read(0, part_of(progress, 0.9, 1));
  });

  Outcome total;
  if (observer.progress) observer.progress(Phase::multiply, 0);
  for (Index number = 0; number < plan_.slabs && passed(total); ++number) {
    const Progress progress = progress_of(observer, Phase::multiply, number, plan_.slabs);
    Product slab = buffers.at(number % 2);
    if (stored.beta != 0.0) slab.old_c = slab_of(stored.old_c, slab.c, number);
    Outcome outcome = multiply(slab, [&] {
      if (number > 0)
        io.write += time_together(team.comm(), [&] { write(number - 1, part_of(progress, 0, 0.8)); });
      if (number + 1 < plan_.slabs)
        io.read += time_together(team.comm(), [&] { read(number + 1, part_of(progress, 0.8, 1)); });
    });
    if (outcome.verdict && !outcome.verdict->ok) {
      outcome.verdict->fault = fmt::format("counting from {} {}, {}", plan_.of_rows ? "row" : "column",
                                           first_line(number), outcome.verdict->fault);
    }
    number == 0 ? void(total = outcome) : merge_outcomes(total, outcome, 1 / double(number + 1));
  }
  if (passed(total)) {
    io.write += time_phase(team.comm(), observer, Phase::write,
                           [&] { write(plan_.slabs - 1, progress_of(observer, Phase::write)); });
  }
  total.shape = shape_;
  total.seconds.read = io.read;
  total.seconds.write = io.write;
  add_buffers(plan_, total);
  return total;
}

}  // namespace gridgemm::detail
