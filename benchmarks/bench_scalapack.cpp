// Times ScaLAPACK's pdgemm, or the call of level3_work.hpp, over block sizes and grids, and prints the best
// as JSON. It takes no matrix code from gridgemm, so that a fault of ours cannot slow the peer.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numbers>
#include <optional>
#include <vector>

#include "backend/cpu/blas_vendor.hpp"
#include "benchmarks/timing.hpp"
#include "core/clock.hpp"
#include "core/error.hpp"
#include "core/type.hpp"
#include "platform/communicator.hpp"
#include "platform/thread_pool.hpp"

// ScaLAPACK installs no header.
extern "C" {
void Cblacs_get(int context, int what, int* value);
void Cblacs_gridinit(int* context, const char* order, int rows, int cols);
void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);
void Cblacs_gridexit(int context);
int numroc_(const int* extent, const int* block, const int* process, const int* source, const int* processes);
// All arguments are pointers.
void pdgemm_(...);
void pdsyrk_(...);
void pdsyr2k_(...);
void pdsymm_(...);
void pdtrmm_(...);
void pdtrsm_(...);
}

namespace gridgemm::detail {
namespace {

struct Settings {
  Level3 routine = Level3::gemm;
  std::array<int, 3> shape{};  ///< m, n, k
  char op_a = 'n';
  char op_b = 'n';
  bool gram = false;  ///< B is A's array
  std::vector<int> blocks{32, 64, 128, 256, 512};
  int grid_rows = 0;  ///< 0 for every grid
  int repeats = 3;
};

/// One dimension of a process grid.
struct GridAxis {
  int size = 1;
  int mine = 0;

  [[nodiscard]] int count(int extent, int block) const {
    const int source = 0;
    return numroc_(&extent, &block, &mine, &source, &size);
  }
  [[nodiscard]] int global(int local, int block) const {
    return (local / block * size + mine) * block + local % block;
  }
};

struct BlacsGrid {
  Handle<int> context;
  GridAxis rows;
  GridAxis cols;

  BlacsGrid(int row_count, int col_count) {
    int made = 0;
    Cblacs_get(-1, 0, &made);
    Cblacs_gridinit(&made, "Row", row_count, col_count);
    context = {made, Cblacs_gridexit};
    Cblacs_gridinfo(made, &rows.size, &cols.size, &rows.mine, &cols.mine);
  }
};

/// A matrix of normal values, of which any rank can compute any element.
struct RandomMatrix {
  std::uint64_t seed = 0;
  double on_diagonal = 0;  ///< is added there

  double operator()(int i, int j) const {
    const std::uint64_t counter = (std::uint64_t(i) << 31 | std::uint64_t(j)) << 2 | seed;
    const std::uint64_t first = split_mix(counter);
    const auto uniform = [](std::uint64_t bits) { return double((bits >> 11) + 1) * 0x1p-53; };
    return std::sqrt(-2 * std::log(uniform(first))) *
               std::cos(2 * std::numbers::pi * uniform(split_mix(first))) +
           (i == j ? on_diagonal : 0);
  }

  /// SplitMix64's n-th number.
  static std::uint64_t split_mix(std::uint64_t n) {
    n *= 0x9e3779b97f4a7c15;
    n = (n ^ n >> 30) * 0xbf58476d1ce4e5b9;
    n = (n ^ n >> 27) * 0x94d049bb133111eb;
    return n ^ n >> 31;
  }
};

constexpr RandomMatrix random_b{2};

/// With a diagonal that keeps a triangle well conditioned.
RandomMatrix random_a(const Settings& settings) {
  return {1, is_triangular(settings.routine) ? 4 * std::sqrt(settings.shape[0]) : 0};
}

/// The l-th term of the result's entry (i, j). TRSM is to undo a TRMM, and the others leave B's values where
/// they write nothing.
double term_of(const Settings& settings, int i, int j, int l) {
  const RandomMatrix a = random_a(settings);
  const RandomMatrix b = random_b;
  const Level3 routine = settings.routine;
  if (routine == Level3::trsm || (is_rank_update(routine) && i < j)) return b(i, j) / settings.shape[2];
  if (routine == Level3::syrk || settings.gram) return a(i, l) * a(j, l);
  if (routine == Level3::syr2k) return a(i, l) * b(j, l) + b(i, l) * a(j, l);
  if (routine == Level3::symm) return a(std::max(i, l), std::min(i, l)) * b(l, j);
  return routine == Level3::trmm && l > i ? 0 : a(i, l) * b(l, j);
}

/// This rank's share of a matrix X, where op(X) is `source`, of m x n.
struct Share {
  int rows;
  int cols;
  std::array<int, 9> descriptor;
  std::vector<double> values;

  Share(const BlacsGrid& grid, int block, int m, int n, char op, RandomMatrix source) {
    if (op != 'n') std::swap(m, n);
    rows = grid.rows.count(m, block);
    cols = grid.cols.count(n, block);
    descriptor = {1, grid.context.get(), m, n, block, block, 0, 0, std::max(rows, 1)};
    values.resize(std::size_t(rows) * cols);
    ThreadPool(int(Topology::here().bound_cores().size())).for_each(cols, [&](Index col) {
      for (int row = 0; row < rows; ++row) {
        const int i = grid.rows.global(row, block);
        const int j = grid.cols.global(int(col), block);
        values[col * rows + row] = op == 'n' ? source(i, j) : source(j, i);
      }
    });
  }
};

/// Whether some elements, spread from the first of this rank's to the last, equal their dot products.
bool samples_agree(const BlacsGrid& grid, int block, const Settings& settings, const Share& c) {
  const int k = settings.shape[2];
  constexpr Index samples = 16;
  for (Index sample = 0; sample < samples && !c.values.empty(); ++sample) {
    const Index at = (std::ssize(c.values) - 1) * sample / (samples - 1);
    const int i = grid.rows.global(int(at % c.rows), block);
    const int j = grid.cols.global(int(at / c.rows), block);
    double sum = 0;
    double magnitude = 0;
    for (int l = 0; l < k; ++l) {
      const double term = term_of(settings, i, j, l);
      sum += term;
      magnitude += std::abs(term);
    }
    if (!(std::abs(c.values[at] - sum) <= 2 * unit_roundoff(Type::f64) * k * std::max(magnitude, 1.0)))
      return false;
  }
  return true;
}

void call(Level3 routine, const Settings& settings, const Share& a, const Share& b, Share& c) {
  static constexpr int first = 1;
  static constexpr double alpha = 1;
  static constexpr double beta = 0;
  const auto of = [](auto& x) { return std::tuple(x.values.data(), &first, &first, x.descriptor.data()); };
  const auto run = [](auto function, const auto&... groups) {
    std::apply(function, std::tuple_cat(groups...));
  };
  const auto& [m, n, k] = settings.shape;
  const std::tuple old(&beta);
  if (routine == Level3::gemm)
    run(pdgemm_, std::tuple(&settings.op_a, &settings.op_b, &m, &n, &k, &alpha), of(a), of(b), old, of(c));
  if (routine == Level3::syrk) run(pdsyrk_, std::tuple("L", "N", &n, &k, &alpha), of(a), old, of(c));
  if (routine == Level3::syr2k) run(pdsyr2k_, std::tuple("L", "N", &n, &k, &alpha), of(a), of(b), old, of(c));
  if (routine == Level3::symm) run(pdsymm_, std::tuple("L", "L", &m, &n, &alpha), of(a), of(b), old, of(c));
  if (is_triangular(routine))
    run(routine == Level3::trmm ? pdtrmm_ : pdtrsm_, std::tuple("L", "L", "N", "N", &m, &n, &alpha), of(a),
        of(c));
}

nlohmann::json time_routine(const Communicator& world, const BlacsGrid& grid, int block,
                            const Settings& settings) {
  const auto [m, n, k] = settings.shape;
  const Share a(grid, block, m, k, settings.op_a, random_a(settings));
  std::optional<Share> own_b;
  const Share& b = settings.gram ? a : own_b.emplace(grid, block, k, n, settings.op_b, random_b);
  Share c(grid, block, m, n, 'n', random_b);

  if (settings.routine == Level3::trsm) call(Level3::trmm, settings, a, b, c);
  const std::vector<double> given = is_triangular(settings.routine) ? c.values : std::vector<double>();
  std::vector<double> seconds;
  for (int run = 0; run <= settings.repeats; ++run) {
    std::ranges::copy(given, c.values.begin());
    world.barrier();
    const Stopwatch watch;
    call(settings.routine, settings, a, b, c);
    const double slowest = world.max(watch.seconds());
    if (run > 0) seconds.push_back(slowest);  // the first run warms up
  }
  std::sort(seconds.begin(), seconds.end());
  const double median = (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;

  world.agree([&] {
    if (!samples_agree(grid, block, settings, c)) throw failure("the result is wrong");
  });
  return {{"block", block},
          {"grid", {grid.rows.size, grid.cols.size}},
          {"seconds", median},
          {"tflops", flops(settings.routine, {m, n, k}, Type::f64) / median / 1e12},
          {"verified", true}};
}

void sweep(const Settings& settings) {
  const auto world = Communicator::duplicate(MPI_COMM_WORLD);
  std::vector<nlohmann::json> tried;
  for (int rows = 1; rows <= world.size(); ++rows) {
    if (world.size() % rows != 0 || (settings.grid_rows != 0 && rows != settings.grid_rows)) continue;
    const BlacsGrid grid(rows, world.size() / rows);
    for (const int block : settings.blocks) tried.push_back(time_routine(world, grid, block, settings));
  }
  if (tried.empty())
    throw bad_input("--grid-rows {} does not divide {} ranks", settings.grid_rows, world.size());

  auto best = *std::min_element(tried.begin(), tried.end(),
                                [](const auto& x, const auto& y) { return x["seconds"] < y["seconds"]; });
  best["blas"] = blas_version();
  best["threads"] = blas_threads();
  best["tried"] = tried;
  if (world.rank() == 0) fmt::print("{}\n", best.dump());
}

int run(int argc, char** argv) {
  Settings settings;
  CLI::App app("Times ScaLAPACK's pdgemm over block sizes and grids, and prints the best as JSON.");
  const CLI::IsMember ops({"n", "t"});
  app.add_option("--shape", settings.shape, "MxNxK")->delimiter('x')->check(CLI::PositiveNumber)->required();
  app.add_option("--op-a", settings.op_a)->check(ops);
  app.add_option("--op-b", settings.op_b)->check(ops);
  app.add_flag("--gram", settings.gram, "Pass one array as A and B, under different ops");
  app.add_option("--blocks", settings.blocks, "Block sizes")->delimiter(',')->check(CLI::PositiveNumber);
  app.add_option("--grid-rows", settings.grid_rows, "Try only the grid with this many rows");
  app.add_option("--repeats", settings.repeats, "Timed runs of each choice")->check(CLI::PositiveNumber);
  benchmarks::add_routine_option(app, settings.routine);
  CLI11_PARSE(app, argc, argv);
  benchmarks::require_square(settings.routine, {settings.shape[0], settings.shape[1], settings.shape[2]});

  if (settings.gram && (settings.op_a == settings.op_b || settings.shape[0] != settings.shape[1]))
    throw bad_input("--gram needs m = n, and one operand transposed");

  check_mpi(MPI_Init(nullptr, nullptr), "MPI_Init");
  sweep(settings);
  return MPI_Finalize();
}

}  // namespace
}  // namespace gridgemm::detail

int main(int argc, char** argv) {
  try {
    return gridgemm::detail::run(argc, argv);
  } catch (const std::exception& error) {
    // Leaving without MPI_Finalize makes the launcher end the other ranks.
    std::cerr << "bench_scalapack: " << error.what() << '\n';
    return 1;
  }
}
