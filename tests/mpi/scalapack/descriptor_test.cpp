// The drop-in below its entry points, so that these also run on a GPU host without ScaLAPACK.

#include <gtest/gtest.h>

#include "scalapack/dispatch/host_copy.hpp"
#include "scalapack/engine/products.hpp"
#include "tests/mpi/label.hpp"
#include "tests/mpi/support.hpp"
#include "tests/random.hpp"

namespace gridgemm::detail::scalapack {
namespace {

const GpuLabel descriptors_label{"DescriptorsTest"};

/// The global indices that a process holds along one dimension, dealt out one at a time.
std::vector<int> held(int extent, int first, int block, int source, int procs, int proc) {
  std::vector<int> indices;
  for (int i = 0; i < extent; ++i) {
    const int turn = i < first ? 0 : (i - first) / block + 1;
    if (source == -1 || (source + turn) % procs == proc) indices.push_back(i);
  }
  return indices;
}

/// A random matrix around a submatrix, under a random descriptor, in host memory or on the device.
class Array {
 public:
  Array(Random& random, const ProcessGrid& grid, Type type, Index rows, Index cols, bool tidy, bool on_device)
      : row(tidy ? 0 : random.between(0, 9)),
        col(tidy ? 0 : random.between(0, 9)),
        values(std::max<Index>(row + rows, 1), std::max<Index>(col + cols, 1) + 2,
               [&](Index, Index) {
                 return rounded({double(random.between(-4, 4)), double(random.between(-4, 4))}, type);
               }),
        type_(type) {
    const auto block = [&] { return tidy ? 4 : int(random.between(1, 9)); };
    const auto source = [&](int procs) { return tidy ? 0 : int(random.between(-1, procs - 1)); };
    auto& d = descriptor_ = {2,       0,       int(values.rows), int(values.cols),  block(),
                             block(), block(), block(),          source(grid.rows), source(grid.cols)};
    rows_ = held(d[2], d[4], d[6], d[8], grid.rows, grid.row);
    cols_ = held(d[3], d[5], d[7], d[9], grid.cols, grid.col);
    d[10] = int(rows_.size()) + 3;
    local_ = local_array();
    if (!on_device || rows_.empty() || cols_.empty()) return;
    device_memory_ = device().allocate(std::ssize(local_));
    transfer(local_.data(), device_memory_.get());
  }

  /// Adds its four arguments. A rank that holds nothing passes null.
  void pass(std::vector<void*>& arguments) {
    void* data = device_memory_                   ? device_memory_.get()
                 : rows_.empty() || cols_.empty() ? nullptr
                                                  : local_.data();
    corner_ = {int(row) + 1, int(col) + 1};
    arguments.insert(arguments.end(), {data, corner_.data(), &corner_[1], descriptor_.data()});
  }

  [[nodiscard]] Dense part(Op op, Index rows, Index cols) const {
    return {rows, cols, [&](Index i, Index j) {
              const Scalar value = op == Op::n ? values(row + i, col + j) : values(row + j, col + i);
              return op == Op::c ? std::conj(value) : value;
            }};
  }

  /// Negates the submatrix in `values`, and in `on_host`, which stands for an array of f64.
  void negate(Index rows, Index cols, double* on_host) {
    for (Index at = 0; at < rows * cols; ++at) values(row + at / cols, col + at % cols) *= -1;
    for (std::size_t j = 0; j < cols_.size(); ++j) {
      for (std::size_t i = 0; i < rows_.size(); ++i) {
        if (rows_[i] >= row && rows_[i] < row + rows && cols_[j] >= col && cols_[j] < col + cols)
          on_host[i + j * descriptor_[10]] *= -1;
      }
    }
  }

  /// Whether the array holds `values`, with its padding untouched.
  bool holds_values() {
    if (device_memory_) transfer(device_memory_.get(), local_.data());
    const std::vector<std::byte> expected = local_array();
    bool same = true;
    kernels::with_element(type_, [&]<class E>(E) {
      using Real = typename E::Real;
      const auto* numbers = reinterpret_cast<const Real*>(expected.data());
      same = std::equal(numbers, numbers + expected.size() / sizeof(Real),
                        reinterpret_cast<const Real*>(local_.data()));
    });
    return same;
  }

  Index row;
  Index col;
  Dense values;

 private:
  static Device& device() { return test_team().workers().front().device(); }

  void transfer(const std::byte* from, std::byte* to) const {
    test_team().run([&] { device().copy_bytes(Queue::load, from, to, std::ssize(local_)); });
  }

  [[nodiscard]] std::vector<std::byte> local_array() const {
    const std::size_t ld = descriptor_[10];
    std::vector<std::byte> bytes(ld * cols_.size() * size_of(type_));
    kernels::with_element(type_, [&]<class E>(E) {
      for (std::size_t at = 0; at < ld * cols_.size(); ++at) {
        const Scalar value = at % ld < rows_.size() ? values(rows_[at % ld], cols_[at / ld]) : 777;
        reinterpret_cast<E*>(bytes.data())[at] =
            E::of(typename E::Real(value.real()), typename E::Real(value.imag()));
      }
    });
    return bytes;
  }

  Type type_;
  std::array<int, 11> descriptor_{};
  std::array<int, 2> corner_{};
  std::vector<int> rows_;
  std::vector<int> cols_;
  std::vector<std::byte> local_;
  Handle<std::byte*> device_memory_;
};

ProcessGrid random_grid(Random& random, const Communicator& comm) {
  const int rows = random.grid(comm.size()).along_m.size;
  const int cols = comm.size() / rows;
  return {rows, cols, comm.rank() / cols, comm.rank() % cols};
}

Op op_of(char letter) { return Op(std::string_view("nNtTcC").find(letter) / 2); }

/// From arguments as a program passes them.
Call gemm_call(Type type, char op_a, char op_b, const Shape& shape, Scalar alpha, Array& a, Array& b,
               Scalar beta, Array& c) {
  std::array extents{int(shape.m), int(shape.n), int(shape.k)};
  std::array singles{std::complex<float>(alpha), std::complex<float>(beta)};
  std::vector<void*> arguments{&op_a, &op_b, extents.data(), &extents[1], &extents[2]};
  arguments.push_back(is_double(type) ? static_cast<void*>(&alpha) : singles.data());
  a.pass(arguments);
  b.pass(arguments);
  arguments.push_back(is_double(type) ? static_cast<void*>(&beta) : &singles[1]);
  c.pass(arguments);
  return Call::read(std::string{'p', "sdcz"[int(type)]} + "gemm", arguments.data());
}

TEST(DescriptorsTest, AnyOffsetsBlocksSourcesAndReplicasInAnyMemory) {
  Random random(60);
  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  Settings settings{test_options()};
  settings.options.one_worker = true;
  Context context(comm.get(), settings.options);
  // As if all ranks shared a GPU; or each two did; or a node's four took its two GPUs in turn.
  std::vector<std::unique_ptr<Leaders>> leaders(1);
  for (const auto& [node, gpus] : {std::pair{comm.size(), 1}, {2, 1}, {4, 2}}) {
    std::vector<int> ranks;
    for (int rank = 0; rank < comm.size(); ++rank) {
      if (rank % node < gpus) ranks.push_back(rank);
    }
    ASSERT_NE(leaders.emplace_back(Leaders::of(context, ranks)), nullptr);
  }
  EXPECT_EQ(Leaders::of(context, {0, 1, 3}), nullptr);

  for (int trial = 0; trial < 90; ++trial) {
    SCOPED_TRACE(trial);
    const ProcessGrid grid = random_grid(random, comm);
    const Type type = random.type();
    const Shape shape{random.between(1, 45), random.between(1, 45),
                      random.extent(trial % 9 == 0 ? 3000 : 45)};
    const auto [m, n, k] = shape;
    const char op_a = random.pick({'N', 'T', 'c'});
    const char op_b = random.pick({'n', 't', 'C'});
    const Scalar alpha = rounded(random.pick<Scalar>({1, {-2, 1}, 3, 0}), type);
    const Scalar beta = rounded(random.pick<Scalar>({0, 1, {2, -3}}), type);
    const auto array = [&](char op, Index rows, Index cols) {
      if (op_of(op) != Op::n) std::swap(rows, cols);
      return Array(random, grid, type, rows, cols, trial % 3 == 0, random.coin());
    };
    Array a = array(op_a, m, k);
    Array b = array(op_b, k, n);
    Array c = array('N', m, n);

    const Call call = gemm_call(type, op_a, op_b, shape, alpha, a, b, beta, c);
    ASSERT_EQ(first_error(call, grid), 0);
    multiply(context, leaders[trial % 7 % leaders.size()].get(), call, grid, settings);

    const Dense product =
        reference(alpha, a.part(op_of(op_a), m, k), b.part(op_of(op_b), k, n), beta, c.part(Op::n, m, n));
    for (Index at = 0; at < m * n; ++at) c.values(c.row + at / n, c.col + at % n) = product.values[at];
    ASSERT_TRUE(a.holds_values() && b.holds_values() && c.holds_values());
  }
}

TEST(DescriptorsTest, AScalarThatIsNotFiniteSpreadsAndRaisesNoAlarm) {
  Random random(63);
  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  const ProcessGrid grid{1, comm.size(), 0, comm.rank()};
  Settings settings{test_options()};
  settings.options.one_worker = true;
  Context context(comm.get(), settings.options);
  const Index n = Index{8} * comm.size();
  for (const auto& [alpha, beta] : {std::pair{nan, 0.0}, {1.0, nan}, {1.0, inf}}) {
    const auto array = [&] { return Array(random, grid, Type::f64, n, n, true, false); };
    std::array arrays{array(), array(), array()};
    const Call call = gemm_call(Type::f64, 'N', 'N', {n, n, n}, alpha, arrays[0], arrays[1], beta, arrays[2]);
    multiply(context, nullptr, call, grid, settings);
    EXPECT_FALSE(std::isfinite(*reinterpret_cast<const double*>(call.result().data)));
  }
}

TEST(DescriptorsTest, LeadersKeepAGramProductAndLeaveOneThatTheyHaveNoRoomFor) {
  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  const ProcessGrid grid{1, comm.size(), 0, comm.rank()};
  constexpr Index n = 40;
  constexpr Index k = 6000;
  for (const Index cap : {64 * MiB, n * k * 16}) {
    Random random(62);
    Settings settings{test_options()};
    settings.options.one_worker = true;
    settings.options.memory = cap;
    Context context(comm.get(), settings.options);
    Array s(random, grid, Type::c128, n, k, true, false);
    Array c(random, grid, Type::c128, n, n, true, false);
    const Call call = gemm_call(Type::c128, 'N', 'C', {n, n, k}, 1, s, s, 0, c);
    const Outcome outcome = multiply(context, Leaders::of(context, {0}).get(), call, grid, settings);

    const bool led = cap == 64 * MiB;
    EXPECT_EQ(outcome.gram, !led || comm.rank() == 0);
    const Dense product = reference(1, s.part(Op::n, n, k), s.part(Op::c, k, n), 0, c.part(Op::n, n, n));
    for (Index at = 0; at < n * n; ++at) c.values(at / n, at % n) = product.values[at];
    ASSERT_TRUE(c.holds_values());
  }
}

TEST(DescriptorsTest, TheHostChangesAnArrayInGpuMemoryThroughItsCopy) {
  if (!uses_gpus()) GTEST_SKIP() << "NVIDIA's driver is not loaded";
  Random random(61);
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const ProcessGrid grid = random_grid(random, test_team().comm());
    const Index rows = random.between(1, 45);
    const Index cols = random.between(1, 45);
    Array array(random, grid, Type::f64, rows, cols, trial % 3 == 0, trial % 4 != 0);
    const Call call = gemm_call(Type::f64, 'N', 'N', {rows, cols, 0}, 1, array, array, 0, array);
    const HostCopy copy(call.result(), Type::f64, grid);
    array.negate(rows, cols, static_cast<double*>(copy.data()));
    copy.copy_back();
    ASSERT_TRUE(array.holds_values());
  }
}

}  // namespace
}  // namespace gridgemm::detail::scalapack
