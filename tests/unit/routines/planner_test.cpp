#include "routines/gemm/planner/planner.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <regex>

#include "core/error.hpp"
#include "core/option_values.hpp"
#include "model/communication_bound.hpp"
#include "routines/gemm/planner/capacity.hpp"
#include "routines/gemm/summa.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail {
namespace {

constexpr Index plenty = Index{1} << 58;

Machine nodes_of(int workers, Machine machine = typical_gpu()) {
  machine.workers_per_node = workers;
  machine.memory = machine.host_memory = plenty;
  return machine;
}

Problem on_files(const Shape& shape, Order a = Order::row_major) {
  return {shape, Type::f64, {.order = a}, {.order = Order::row_major}, {.order = Order::row_major}, true};
}

double words_received(const Plan& plan) {
  return double(most_bytes_received(plan)) / double(size_of(plan.type));
}

struct Case {
  Problem problem;
  int workers = 1;
  Choices choices;
  Machine machine;

  explicit Case(Random& random) {
    const auto up_to_bits = [&](Index bits) {
      return random.between(1, Index{1} << random.between(0, bits));
    };
    problem = {{up_to_bits(20), up_to_bits(20), up_to_bits(20)}, random.type()};
    problem.from_files = random.coin();
    for (Operand* operand : {&problem.a, &problem.b, &problem.c}) {
      operand->order = random.order();
      operand->residence = random.pick({Residence::device, Residence::host});
    }
    workers = int(up_to_bits(9));
    if (random.between(0, 3) == 0) choices.grid = Plan{.grid = random.grid(workers)}.grid_shape();
    if (random.between(0, 3) == 0) choices.tile = up_to_bits(10);
    if (random.between(0, 3) == 0) choices.lookahead = int(random.between(0, 4));
    machine =
        nodes_of(std::min(workers, random.pick({1, 4, 8})), random.coin() ? typical_gpu() : typical_cpu(4));
    machine.workers_per_rank = random.pick({1, machine.workers_per_node});
    machine.memory = KiB * up_to_bits(24);
    machine.host_memory = KiB * up_to_bits(24);
  }

  [[nodiscard]] Plan plan() const { return choose_plan(problem, workers, choices, machine); }
};

TEST(Planner, RanksThatShareAGpuAreNoSlowerThanOneOfThem) {
  for (const Index n : {10240, 16384}) {
    const Problem problem = on_files({n, n, n});
    const Choices fast{.math = Math::fast};
    const Machine alone = nodes_of(1);
    Machine shared = nodes_of(4, in_turns(typical_gpu(), 4));
    shared.cores_per_rank = 4;
    const Plan of_one = choose_plan(problem, 1, fast, alone);
    EXPECT_NEAR(predict(of_one, shared).total / predict(of_one, alone).total, 1, 1e-9);
    const Plan plan = choose_plan(problem, 4, fast, shared);
    EXPECT_EQ(plan.arithmetic.method, Method::residues) << n << " " << plan.grid.size();
  }
}

TEST(Planner, EveryCandidateKeepsToTheCapsAndTheChoices) {
  Random random(1);
  int planned = 0;
  for (int trial = 0; trial < 400; ++trial) {
    SCOPED_TRACE(trial);
    const Case job(random);
    if (!can_plan(job.problem, job.workers, job.choices, job.machine)) {
      ASSERT_THROW((void)job.plan(), Error);
      continue;
    }
    ++planned;
    for (const auto& [plan, cost, score] : rank_plans(job.problem, job.workers, job.choices, job.machine)) {
      ASSERT_LE(footprint(plan).device, job.machine.memory);
      ASSERT_LE(footprint(plan).host, job.machine.host_memory);
      ASSERT_LE(plan.grid.size(), job.workers);
      ASSERT_TRUE(cost.total > 0 && std::isfinite(score));
      ASSERT_EQ(plan.grid_shape(), job.choices.grid.value_or(plan.grid_shape()));
      ASSERT_EQ(plan.lookahead, job.choices.lookahead.value_or(plan.lookahead));
    }
  }
  EXPECT_GT(planned, 100);
}

TEST(Planner, ARefusalQuotesTheSmallestCapsThatWork) {
  Random random(2);
  std::array<int, 2> quoted{};
  for (int trial = 0; trial < 400; ++trial) {
    Case job(random);
    std::string message;
    try {
      (void)job.plan();
      continue;
    } catch (const Error& error) {
      message = error.what();
    }
    SCOPED_TRACE(message);
    std::vector<Index*> raised;
    for (const bool host : {false, true}) {
      std::smatch found;
      const std::regex size(host ? R"(least (\S+ \w+) on the host \(\W+host.memory)"
                                 : R"(least (\S+ \w+) \(\W+memory)");
      if (!std::regex_search(message, found, size)) continue;
      raised.push_back(host ? &job.machine.host_memory : &job.machine.memory);
      *raised.back() = parse_bytes(found.str(1)) / (host ? job.machine.workers_per_rank : 1);
      ++quoted.at(host ? 1 : 0);
    }
    ASSERT_NO_THROW((void)job.plan());
    for (Index* cap : raised) *cap = *cap / 100 * 98;  // a quote is rounded up, by 1% at most
    ASSERT_THROW((void)job.plan(), Error);
  }
  EXPECT_GT(std::min(quoted[0], quoted[1]), 20);
}

TEST(Planner, SkinnyProductsMoveLittleOfTheTallMatrix) {
  for (const Machine& machine : {nodes_of(4), nodes_of(4, typical_cpu(1))}) {
    for (const Problem& problem :
         {on_files({64, 48, 200'000}, Order::column_major), on_files({200'000, 48, 64})}) {
      const Plan plan = choose_plan(problem, 4, {}, machine);
      EXPECT_GT(plan.grid.size(), 1);
      EXPECT_LE(words_received(plan), 0.02 * 200'000 * 64);
    }
  }
}

TEST(Planner, LargeProductsStayNearTheLowerBound) {
  constexpr Index side = 1 << 14;
  for (const Shape& shape : {Shape{1 << 18, 1 << 18, 1 << 18},
                             {side, side, 1 << 28},
                             {1 << 28, side, side},
                             {side, 1 << 28, side},
                             {1 << 20, 1 << 20, 1 << 13}}) {
    for (const int workers :
         {2, 4, 6, 8, 12, 13, 16, 32, 64, 127, 128, 256, 512, 1000, 1024, 2048, 4093, 4096}) {
      SCOPED_TRACE(to_string(shape) + " on " + std::to_string(workers));
      const Plan plan = choose_plan({shape}, workers, {.math = Math::native}, nodes_of(4));
      EXPECT_GE(plan.grid.size(), 0.9 * workers);
      EXPECT_LE(words_received(plan), 1.5 * least_words(shape, workers));
    }
  }
}

TEST(Planner, UsesAllOfAFewWorkersEvenIfThatMovesMore) {
  for (const int workers : {3, 5, 7}) {
    EXPECT_EQ(choose_plan(on_files({32768, 32768, 32768}), workers, {}, nodes_of(workers)).grid.size(),
              workers);
  }
}

TEST(Planner, SmallProductsLeaveWorkersIdle) {
  EXPECT_EQ(choose_plan({{512, 512, 512}}, 8, {}, nodes_of(8)).grid.size(), 1);
  EXPECT_EQ(choose_plan(on_files({64, 64, 64}), 8, {}, nodes_of(8, typical_cpu(1))).grid.size(), 1);
  EXPECT_LE(choose_plan({{2000, 2000, 2000}}, 16384, {}, nodes_of(8)).grid.size(), 8);
}

TEST(Planner, TheHeavierTrafficStaysInsideANode) {
  const Choices grid{.grid = GridShape{8, 8}};
  // Panels of A go along n, and panels of B along m.
  EXPECT_EQ(choose_plan({{200'000, 20'000, 50'000}}, 64, grid, nodes_of(8)).grid.along_n.stride, 1);
  EXPECT_EQ(choose_plan({{20'000, 200'000, 50'000}}, 64, grid, nodes_of(8)).grid.along_m.stride, 1);
}

TEST(Planner, ScratchStaysModestWhenMemoryIsPlentiful) {
  for (const int workers : {1, 2, 4, 8}) {
    const Plan plan =
        choose_plan({{65536, 65536, 65536}}, workers, {.math = Math::native}, nodes_of(workers));
    EXPECT_LE(Geometry(plan).scratch_bytes(), 96 * GiB / workers / 2) << workers;
  }
}

TEST(Planner, ResiduesAreTheDefaultAndTakeAtMostAsMuchAgainAsTheOperands) {
  for (const Type type : {Type::f32, Type::f64, Type::c128}) {
    for (const auto& [n, workers] : {std::pair<Index, int>{8192, 1}, {32768, 1}, {32768, 4}, {65536, 8}}) {
      const Plan plan = choose_plan({{n, n, n}, type}, workers, {}, nodes_of(workers));
      EXPECT_EQ(plan.arithmetic.method, Method::residues);
      EXPECT_LE(Geometry(plan).scratch_bytes(), 3 * n * n * size_of(type) / plan.grid.size() + 4 * MiB);
    }
  }
}

TEST(Planner, NothingIsScannedWhereResiduesCannotWin) {
  for (const Shape& shape : {Shape{2048, 2048, 2048}, {24576, 24576, 512}, {128, 128, 4'000'000}})
    EXPECT_EQ(choose_plan({shape}, 1, {}, nodes_of(1)).arithmetic.method, Method::native) << to_string(shape);
  EXPECT_EQ(choose_plan({{16384, 16384, 16384}}, 1, {}, nodes_of(1, typical_cpu(8))).arithmetic.method,
            Method::native);
}

TEST(Planner, EachAlgorithmGetsAGridOfItsFamily) {
  using enum Algorithm;
  for (const Algorithm algorithm : {stationary_c, stationary_a, stationary_b, split_k}) {
    for (const auto& candidate :
         rank_plans({{30000, 20000, 40000}}, 12, {.algorithm = algorithm}, nodes_of(4))) {
      EXPECT_TRUE(fits(algorithm, candidate.plan.grid_shape())) << name(algorithm);
    }
  }
}

TEST(Planner, ARoundDoesNotGrowWithTheGrid) {
  for (const GridShape& grid : {GridShape{127, 128}, {31, 32, 16}, {3, 2, 2048}}) {
    for (const std::optional<Index> tile : {std::optional<Index>{}, {1}}) {
      SCOPED_TRACE(to_string(grid));
      const Plan plan = choose_plan({{50'000, 50'000, 50'000}}, int(grid.size()), {grid, tile}, nodes_of(8));
      const auto line = std::size_t(std::max({grid.rows, grid.cols, grid.layers}));
      const Steps steps(plan, plan.grid.size() / 2);
      for (const Index step : {Index{0}, steps.count() / 2, steps.count() - 1}) {
        const std::vector<GemmTask> tasks = summa_round(steps, step);
        EXPECT_LE(tasks.size(), line);
        for (const GemmTask& task : tasks) {
          if (task.collective) {
            EXPECT_LE(task.collective->segments.size(), line);
          }
          std::size_t parts = 0;
          if (const auto* pack = std::get_if<Pack>(&task.work)) parts = pack->moves.size();
          EXPECT_LE(parts, line);
        }
      }
    }
  }
}

// What a worker of a grid touches, less what it holds. The bound is the least of that over grids of any real
// sizes.
TEST(LowerBound, IsBelowEveryGridAndMetByTheBest) {
  const auto exchanged = [](const Shape& shape, const GridShape& grid) {
    const auto part = [&](Index elements, int sharers) {
      return double(elements) * (sharers - 1) / double(grid.size());
    };
    return part(shape.m * shape.k, grid.cols) + part(shape.k * shape.n, grid.rows) +
           part(shape.m * shape.n, grid.layers);
  };
  Random random(3);
  for (int trial = 0; trial < 2000; ++trial) {
    const Shape shape{random.between(1, 9000), random.between(1, 900), random.between(1, 900)};
    const int workers = int(random.between(1, 200));
    ASSERT_LE(least_words(shape, workers),
              exchanged(shape, Plan{.grid = random.grid(workers)}.grid_shape()) + 1e-6);
  }
  const Shape shape{9600, 600, 2400};
  for (const GridShape& best : {GridShape{3, 1, 1}, {12, 1, 3}, {32, 2, 8}}) {
    EXPECT_NEAR(least_words(shape, int(best.size())), exchanged(shape, best), 1e-3) << to_string(best);
  }
}

TEST(Capacity, OneNodeFewerDoesNotHoldTheProduct) {
  Machine machine = nodes_of(4);
  machine.memory = 16 * GiB;
  machine.host_memory = 50 * GiB;
  for (const Residence where : {Residence::device, Residence::host}) {
    const Operand operand{.residence = where};
    const Problem problem{{300'000, 200'000, 100'000}, Type::f64, operand, operand, operand};
    const int nodes = fewest_nodes(problem, where, machine).value();
    EXPECT_EQ(nodes, where == Residence::device ? 13 : 5);  // 820 GiB
    EXPECT_NO_THROW(choose_plan(problem, 4 * nodes, {}, machine));
    EXPECT_THROW(choose_plan(problem, 4 * (nodes - 1), {}, machine), Error);
  }
  EXPECT_FALSE(fewest_nodes({{1 << 26, 1 << 26, 1 << 22}}, Residence::device, machine));
}

}  // namespace
}  // namespace gridgemm::detail
