// What a team keeps connected, and what it leaves behind when the work that it runs throws.

#include "runtime/team.hpp"

#include <gmock/gmock.h>

#include "backend/cpu/cpu_device.hpp"
#include "backend/mpi/mpi_transport.hpp"
#include "core/error.hpp"
#include "routines/gemm/run.hpp"
#include "runtime/redistribute.hpp"
#include "tests/mpi/label.hpp"
#include "tests/mpi/support.hpp"

namespace gridgemm::detail {
namespace {

const GpuLabel transport_label{"TransportAfterAnError"};
const GpuLabel grids_label{"ManyGrids"};

/// MPI, but an abort destroys the connections, as it does NCCL's communicators.
class LikeNccl final : public Transport {
 public:
  LikeNccl(const Communicator& comm, const WorkerMap& worker_map)
      : mpi_(make_mpi_transport(comm, worker_map)),
        everyone_{worker_map.workers(), 1, worker_map.workers()} {}

  void connect(const Fiber& fiber) override {
    connected_.insert(fiber);
    EXPECT_LE(connected_.size(), most_fibers);
  }
  void disconnect(const Fiber& fiber) override { EXPECT_EQ(connected_.erase(fiber), 1); }
  void broadcast(const Fiber& fiber, std::span<const CollectiveArgs> arguments) override {
    connected(fiber).broadcast(fiber, arguments);
  }
  void reduce(const Fiber& fiber, Word word, std::span<const CollectiveArgs> arguments) override {
    connected(fiber).reduce(fiber, word, arguments);
  }
  void exchange(std::span<const Message> outgoing, std::span<const Message> incoming) override {
    connected(everyone_).exchange(outgoing, incoming);
  }
  void poll() override {}
  void abort() noexcept override { connected_.clear(); }

 private:
  Transport& connected(const Fiber& fiber) {
    if (!connected_.contains(fiber)) throw failure("the communicator has been freed");
    return *mpi_;
  }

  std::unique_ptr<Transport> mpi_;
  Fiber everyone_;
  std::set<Fiber> connected_;
};

Team team_like_nccl(int workers) {
  return {Communicator::duplicate(MPI_COMM_SELF),
          {make_cpu_devices(workers, 1), GiB, GiB},
          [](const Communicator& comm, const WorkerMap& worker_map, const auto& /*devices*/) {
            return std::make_unique<LikeNccl>(comm, worker_map);
          }};
}

/// On a grid of each shape that has at most so many workers.
std::vector<Plan> plans_up_to(int most_workers) {
  std::vector<Plan> plans;
  for (int rows = 1; rows <= most_workers; ++rows) {
    for (int cols = 1; rows * cols <= most_workers; ++cols) {
      Plan& plan = plans.emplace_back(Plan{{40, 30, 20}, Type::f64});
      const int workers = rows * cols;
      plan.distribute({{rows, 1, workers}, {cols, rows, workers}, {1, 1, workers}}, {4, 4, 4});
      plan.block_rows = plan.block_cols = plan.panel = 64;
    }
  }
  return plans;
}

TEST(Connections, StayFewHoweverManyGridsAreUsed) {
  Team team = team_like_nccl(12);
  team.reserve(smallest_chunk);
  team.connect({12, 1, 12});
  for (const Plan& plan : plans_up_to(12)) prepare(team, plan);
  const Axis all = Axis::cyclic(8, 8, 1);
  const auto on = [&](int worker) {
    return Matrix::allocate(team, {{all, all, {}, {}, worker}, Residence::device}, Type::f64);
  };
  EXPECT_NO_THROW(redistribute(team, on(0), on(1)));
}

// Six workers have grids enough to free communicators and make them again.
TEST(ManyGrids, EachCarriesItsProduct) {
  std::vector<Plan> plans = plans_up_to(std::min(test_team().size(), 6));
  plans.push_back(plans.at(std::min<std::size_t>(plans.size() - 1, 1)));
  for (const Plan& plan : plans)
    ASSERT_EQ(multiply(plan, 1, filled(40, 20, 2), filled(20, 30, 3), 0, filled(40, 30, 0)),
              filled(40, 30, 120));
}

/// One rank with two workers, whose context stays usable after bad input.
class TeamAfterAnError : public testing::Test {
 protected:
  TeamAfterAnError() { team.reserve(MiB); }

  /// Ones, all on that worker.
  Matrix ones_on(int worker) {
    const Axis all = Axis::cyclic(side, side, 1);
    Matrix matrix = Matrix::allocate(team, {{all, all, {}, {}, worker}, Residence::device}, Type::f64);
    std::ranges::fill(elements(matrix), 1);
    return matrix;
  }

  static std::span<double> elements(const Matrix& matrix) {
    const View& share = matrix.shares().at(matrix.layout().base);
    return {reinterpret_cast<double*>(share.origin()), std::size_t(share.ld * (side - 1) + side)};
  }

  void fail_after(const std::function<void()>& issue) {
    const auto failing = [&] {
      issue();
      throw bad_input("a chunk does not decode");
    };
    EXPECT_THAT([&] { team.run(failing); }, testing::ThrowsMessage<Error>(testing::HasSubstr("a chunk")));
  }

  static constexpr Index side = 500;
  Team team = team_like_nccl(2);
};

TEST_F(TeamAfterAnError, ConnectsAgain) {
  const Matrix from = ones_on(0);
  const Matrix to = ones_on(1);
  redistribute(team, from, to);
  fail_after([] {});
  elements(from).back() = 7;
  redistribute(team, from, to);
  EXPECT_EQ(elements(to).back(), 7);
}

TEST_F(TeamAfterAnError, NoLongerUsesTheCallersArrays) {
  const Matrix a = ones_on(0);
  const Matrix c = ones_on(0);
  fail_after([&] {
    for (int i = 0; i < 4; ++i)
      team.workers().front().device().gemm(1, a.first_share(), a.first_share(), 1, c.first_share());
  });
  EXPECT_EQ(elements(c).back(), 1 + 4 * side);
}

// On GPUs this aborts NCCL's own communicators.
TEST(TransportAfterAnError, CarriesTheNextProduct) {
  const Plan plan = plan_on_all_workers({40, 30, 20}, Type::f64);
  const auto product = [&](double a) {
    return multiply(plan, 1, filled(40, 20, a), filled(20, 30, 3), 0, filled(40, 30, 0));
  };
  EXPECT_EQ(product(1), filled(40, 30, 60));
  EXPECT_THROW(test_team().run([] { throw bad_input("an error that this test provokes"); }), Error);
  EXPECT_EQ(product(2), filled(40, 30, 120));
}

}  // namespace
}  // namespace gridgemm::detail
