#include "bench/calibration.hpp"

#include <set>

#include "bench/call_time.hpp"
#include "routines/gemm/plan.hpp"

namespace gridgemm::detail {
namespace {

/// Times work that all workers do at once, on their scratch.
class Meter {
 public:
  explicit Meter(Context& context) : team_(context.team()) {
    const Machine& machine = context.machine();
    const bool on_cpu = team_.workers().front().device().is_host();
    part_ = std::min<Index>(on_cpu ? 64 * MiB : GiB, machine.memory / 4 / KiB * KiB);
    team_.release();
    team_.reserve(staging_chunk({machine.memory, machine.host_memory}, {1 << 20, 1 << 20, 1}, Type::f64, 1),
                  3 * part_);
  }

  /// The side of a square product that is large enough for the full rate.
  Index large_side(Type type) {
    Index side = 64;
    while (4 * side * side * size_of(type) <= part_ &&
           gemm({side, side, side}, type, Order::row_major, 0) < 0.03)
      side *= 2;
    return side;
  }

  double gemm(const Shape& shape, Type type, Order b_order, double duration) {
    const auto operands = [&](const Worker& worker) {
      return std::array{View::dense(part(worker, 0), type, shape.m, shape.k, Order::column_major),
                        View::dense(part(worker, 1), type, shape.k, shape.n, b_order),
                        View::dense(part(worker, 2), type, shape.m, shape.n, Order::column_major)};
    };
    for (const Worker& worker : team_.workers()) {
      std::uint64_t seed = 0;
      for (const View& view : operands(worker))
        worker.device().fill_random(Queue::compute, view, view.rows, view.cols, {++seed});
    }
    return each_worker(duration, [&](Worker& worker) {
      const auto [a, b, c] = operands(worker);
      worker.device().gemm(1, a, b, 1, c);
    });
  }

  double memory_bandwidth() {
    return 2 * double(part_) / each_worker(brief, [&](Worker& worker) {
             worker.device().copy_bytes(Queue::load, part(worker, 0), part(worker, 1), part_);
           });
  }

  Link host_link() {
    return link(team_.chunk(), [&](Index bytes) {
      return each_worker(brief, [&](Worker& worker) {
        worker.device().copy_bytes(Queue::load, worker.endpoint().bounce.data(), worker.stage(Queue::load),
                                   bytes);
      });
    });
  }

  /// All-gathers on all of the fiber's lines at once, as in a product, so links carry both directions.
  Link link_along(const Fiber& fiber) {
    team_.connect(fiber);
    const Index others = fiber.size - 1;
    const Index each = std::max<Index>(std::min(part_, 256 * MiB) / fiber.size / 16 * 16, 16);
    return link(each * others, [&](Index received) {
      const Index bytes = ceil_div(received, others);
      std::vector<Segment> segments;
      for (int root = 0; root < fiber.size; ++root) segments.push_back({root, root * bytes, bytes});
      std::vector<CollectiveArgs> arguments;
      for (const Worker& worker : team_.workers()) {
        if (worker.number() < fiber.workers)
          arguments.push_back({worker.endpoint(), worker.scratch(), segments});
      }
      return time_calls(team_, brief, [&] { team_.transport().broadcast(fiber, arguments); }).slowest;
    });
  }

  static constexpr double brief = 0.05;
  static constexpr double sustained = 0.8;  ///< a GPU's clock takes a while to settle at its power limit

 private:
  [[nodiscard]] std::byte* part(const Worker& worker, int number) const {
    return worker.scratch() + number * part_;
  }

  static Link link(Index large, const std::function<double(Index)>& time) {
    return {double(large) / time(large), time(8)};
  }

  double each_worker(double duration, const std::function<void(Worker&)>& issue) {
    const auto all = [&] {
      for (Worker& worker : team_.workers()) issue(worker);
    };
    return time_calls(team_, duration, all).slowest;
  }

  Team& team_;
  Index part_ = 0;  ///< a third of the scratch
};

bool gpus_are_shared(const Description& description) {
  std::set<std::string> seen;
  return std::ranges::any_of(description.workers, [&](const WorkerInfo& worker) {
    return !worker.uuid.empty() && !seen.insert(worker.uuid).second;
  });
}

}  // namespace

Calibration calibrate(Context& context) {
  Calibration result{context.machine()};
  Machine& machine = result.machine;
  Meter meter(context);

  for (const Type type : {Type::f32, Type::c64, Type::c128, Type::f64}) {
    const Index n = meter.large_side(type);
    const auto rate = [&](Index k, Order b_order) {
      return flops({n, n, k}, type) / meter.gemm({n, n, k}, type, b_order, Meter::sustained);
    };
    const double fastest = rate(n, Order::row_major);
    if (type == Type::f64) {
      // The rate at depth k is the full rate times k / (k + overhead).
      const Index k = std::max<Index>(n / 32, 8);
      const double slowdown = fastest / rate(k, Order::row_major);
      machine.depth_overhead =
          std::max(double(n * k) * (slowdown - 1) / std::max(double(n) - slowdown * double(k), 1.0), 0.0);
      const double others = rate(n, Order::column_major) / fastest;
      machine.other_forms = others > 0.98 ? 1 : others;
    }
    machine.flops.at(std::size_t(type)) = fastest * machine.overhead(double(n) * double(n), double(n));
  }
  machine.launch = meter.gemm({8, 8, 8}, Type::f64, Order::row_major, Meter::brief);
  machine.memory_bandwidth = meter.memory_bandwidth();
  machine.host = meter.host_link();

  const Description& description = context.description();
  const int workers = context.team().size();
  const int node = machine.workers_per_node;
  // Lines stay inside nodes, or cross between them, only if each node has as many consecutive workers.
  bool regular = workers == node * description.nodes && !gpus_are_shared(description);
  for (int worker = 0; regular && worker < workers; ++worker) {
    regular = description.workers[worker].host == description.workers[worker - worker % node].host;
  }
  result.inside_measured = regular && node > 1;
  result.between_measured = regular && description.nodes > 1;
  if (result.inside_measured) machine.inside = meter.link_along({node, 1, workers});
  if (result.between_measured) {
    machine.between = meter.link_along({description.nodes, node, workers});
    machine.between.bandwidth *= node;
  }
  context.team().release();
  return result;
}

}  // namespace gridgemm::detail
