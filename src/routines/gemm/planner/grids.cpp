#include "routines/gemm/planner/grids.hpp"

#include <bit>
#include <map>

#include "model/communication_bound.hpp"
#include "routines/gemm/planner/cost.hpp"
#include "routines/gemm/planner/score.hpp"

namespace gridgemm::detail {
namespace {

struct Estimate {
  Grid grid;
  double seconds = 0;
};

/// Elements of A, B and C that a worker exchanges along n, m and k.
std::array<double, 3> traffic(const Shape& shape, const GridShape& grid) {
  const auto m = double(ceil_div(shape.m, grid.rows));
  const auto n = double(ceil_div(shape.n, grid.cols));
  const auto k = double(ceil_div(shape.k, grid.layers));
  return {k * n * (1 - 1.0 / grid.rows), m * k * (1 - 1.0 / grid.cols), m * n * (1 - 1.0 / grid.layers)};
}

double compute_seconds(const Shape& shape, Type type, const GridShape& grid, const Machine& machine) {
  const Shape local{ceil_div(shape.m, grid.rows), ceil_div(shape.n, grid.cols),
                    ceil_div(shape.k, grid.layers)};
  const auto bytes = double((local.m * local.k + local.k * local.n + local.m * local.n) * size_of(type));
  return std::max(flops(local, type) / machine.flops.at(std::size_t(type)), bytes / machine.memory_bandwidth);
}

/// Tries each order in which the workers' numbers can run through the three dimensions.
Estimate number_workers(const Shape& shape, Type type, const GridShape& grid, const Machine& machine) {
  const std::array sizes{grid.rows, grid.cols, grid.layers};
  const auto elements = traffic(shape, grid);
  std::optional<Estimate> best;
  std::array<std::size_t, 3> order{0, 1, 2};
  do {
    std::array<Fiber, 3> fibers;
    double seconds = compute_seconds(shape, type, grid, machine);
    int stride = 1;
    for (const std::size_t dimension : order) {
      const int size = sizes.at(dimension);
      fibers.at(dimension) = {size, size == 1 ? 1 : stride, int(grid.size())};
      stride *= size;
      const Link link = link_along(fibers.at(dimension), machine);
      seconds += elements.at(dimension) * double(size_of(type)) / link.bandwidth +
                 link.latency * std::bit_width(unsigned(size - 1));
    }
    if (!best || seconds < best->seconds) best = {{fibers[0], fibers[1], fibers[2]}, seconds};
  } while (std::next_permutation(order.begin(), order.end()));
  return *best;
}

/// For each rough number of layers, the grids of at most `workers` with the least compute plus traffic.
std::vector<GridShape> best_shapes(const Shape& shape, Type type, int workers, const Choices& choices,
                                   const Machine& machine) {
  constexpr std::size_t kept = 3;
  const double bandwidth = link_along({workers, machine.workers_per_node, workers}, machine).bandwidth;
  std::map<int, std::multimap<double, GridShape>> by_layers;
  const auto consider = [&](const GridShape& grid) {
    if (choices.algorithm && !fits(*choices.algorithm, grid)) return;
    const auto [b, a, c] = traffic(shape, grid);
    auto& best = by_layers[int(std::bit_width(unsigned(grid.layers - 1)))];
    const double seconds =
        compute_seconds(shape, type, grid, machine) + (a + b + c) * double(size_of(type)) / bandwidth;
    if (best.size() == kept && seconds >= best.rbegin()->first) return;
    best.emplace(seconds, grid);
    if (best.size() > kept) best.erase(std::prev(best.end()));
  };
  // Only grids that cannot grow in any dimension: the smaller ones are for a smaller `workers` to find.
  for (int layers = workers; layers >= 1; layers = workers / (workers / layers + 1)) {
    const int each = workers / layers;
    for (int rows = each; rows >= 1; rows = each / (each / rows + 1)) consider({rows, each / rows, layers});
  }

  std::vector<GridShape> shapes;
  for (const auto& [layers, best] : by_layers) {
    for (const auto& [seconds, grid] : best) shapes.push_back(grid);
  }
  return shapes;
}

}  // namespace

std::vector<Grid> promising_grids(const Shape& shape, Type type, int workers, const Choices& choices,
                                  const Machine& machine) {
  if (choices.grid) return {number_workers(shape, type, *choices.grid, machine).grid};

  const double least = least_words(shape, workers);
  std::vector<Estimate> estimates;
  for (int used = workers; used >= 1; used = int(std::bit_floor(unsigned(used - 1)))) {
    for (const GridShape& grid : best_shapes(shape, type, used, choices, machine)) {
      Estimate estimate = number_workers(shape, type, grid, machine);
      const auto [b, a, c] = traffic(shape, grid);
      estimate.seconds *= traffic_surcharge(a + b + c, least, workers <= machine.workers_per_node);
      const auto same = [&](const Estimate& other) { return other.grid == estimate.grid; };
      if (std::none_of(estimates.begin(), estimates.end(), same)) estimates.push_back(estimate);
    }
  }
  std::stable_sort(estimates.begin(), estimates.end(),
                   [](const Estimate& x, const Estimate& y) { return x.seconds < y.seconds; });

  // The leaders; then the best of each number of layers below theirs, which hide more and need less memory.
  constexpr std::size_t leaders = 8;
  std::vector<Grid> grids;
  int fewest_layers = workers + 1;
  for (const auto& [grid, seconds] : estimates) {
    const bool wide = 2 * grid.size() > workers;
    if (grids.size() >= leaders && !(wide && grid.along_k.size < fewest_layers)) continue;
    grids.push_back(grid);
    if (wide) fewest_layers = std::min(fewest_layers, grid.along_k.size);
  }
  // The grid with the most workers has the smallest shares.
  const Grid fullest =
      std::ranges::max(estimates, {}, [](const Estimate& estimate) { return estimate.grid.size(); }).grid;
  if (std::ranges::count(grids, fullest) == 0) grids.push_back(fullest);
  return grids;
}

}  // namespace gridgemm::detail
