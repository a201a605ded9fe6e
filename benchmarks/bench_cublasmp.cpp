// Times an f64 product of block-cyclic matrices on the GPUs, ours and cuBLASMp's in turns on the same arrays,
// and prints both as JSON. cuBLASMp gets its best block size, and we take the layout as it comes.

#include <cublasmp.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <random>
#include <set>

#include "benchmarks/level3_work.hpp"
#include "core/error.hpp"
#include "core/handle.hpp"
#include "driver/job.hpp"
#include "gridgemm/gridgemm.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::benchmarks {
namespace {

using detail::check_mpi;
using detail::Communicator;
using detail::failure;
using detail::Handle;
using detail::time_together;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw failure("CUDA failed: {}", cudaGetErrorString(status));
}

void check(ncclResult_t status) {
  if (status != ncclSuccess) throw failure("NCCL failed: {}", ncclGetErrorString(status));
}

void check(cublasMpStatus_t status, const char* call) {
  if (status != CUBLASMP_STATUS_SUCCESS)
    throw failure("{} failed: {}", call, cublasMpGetStatusString(status));
}

Handle<void*> allocate(std::size_t bytes) {
  void* data = nullptr;
  check(cudaMalloc(&data, std::max<std::size_t>(bytes, 1)));
  return {data, cudaFree};
}

/// cuBLASMp on the squarest grid of the ranks, which fill it row by row.
class Library {
 public:
  explicit Library(const Communicator& comm) : rows(int(std::sqrt(comm.size()))) {
    while (comm.size() % rows != 0) --rows;
    cols = comm.size() / rows;
    row = comm.rank() / cols;
    col = comm.rank() % cols;

    ncclUniqueId id{};
    if (comm.rank() == 0) check(ncclGetUniqueId(&id));
    check_mpi(MPI_Bcast(id.internal, sizeof id.internal, MPI_CHAR, 0, comm.get()), "MPI_Bcast");
    check(ncclCommInitRank(&nccl_, comm.size(), id, comm.rank()));
    check(cudaStreamCreate(&stream));
    check(cublasMpCreate(&handle, stream), "cublasMpCreate");
    check(cublasMpGridCreate(rows, cols, CUBLASMP_GRID_LAYOUT_ROW_MAJOR, nccl_, &grid), "cublasMpGridCreate");
  }

  /// Not a destructor, because it is collective, and a rank that throws must get as far as MPI_Abort.
  void close() {
    check(cublasMpGridDestroy(grid), "cublasMpGridDestroy");
    check(cublasMpDestroy(handle), "cublasMpDestroy");
    check(ncclCommDestroy(nccl_));
    check(cudaStreamDestroy(stream));
  }

  int rows;
  int cols = 1;
  int row = 0;
  int col = 0;
  cudaStream_t stream = nullptr;
  cublasMpHandle_t handle = nullptr;
  cublasMpGrid_t grid = nullptr;

 private:
  ncclComm_t nccl_ = nullptr;
};

/// This rank's share of a matrix, without gaps, and how each library names it.
struct Operand {
  Operand(const Context& context, const Library& mp, Index rows, Index cols, Index block)
      : ld(std::max<Index>(cublasMpNumroc(rows, block, mp.row, 0, mp.rows), 1)),
        bytes(sizeof(double) * ld * cublasMpNumroc(cols, block, mp.col, 0, mp.cols)),
        array(allocate(bytes)),
        matrix(Matrix::wrap(context, rows, cols, Type::f64, {mp.rows, mp.cols, block, block},
                            {{array.get(), ld}})) {
    cublasMpMatrixDescriptor_t made = nullptr;
    check(cublasMpMatrixDescriptorCreate(rows, cols, block, block, 0, 0, ld, CUDA_R_64F, mp.grid, &made),
          "cublasMpMatrixDescriptorCreate");
    descriptor = {made, cublasMpMatrixDescriptorDestroy};
  }

  /// Uniform in [-1, 1). The values repeat, with a prime period so that no two tiles are alike.
  void fill(int seed) const {
    std::vector<double> values(1'000'003);
    std::mt19937_64 engine(seed);
    for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(engine);
    const std::size_t period = sizeof(double) * values.size();
    for (std::size_t at = 0; at < bytes; at += period)
      check(cudaMemcpy(static_cast<char*>(array.get()) + at, values.data(), std::min(period, bytes - at),
                       cudaMemcpyHostToDevice));
    check(cudaDeviceSynchronize());
  }

  Index ld;
  std::size_t bytes;
  Handle<void*> array;
  Matrix matrix;
  Handle<cublasMpMatrixDescriptor_t> descriptor;
};

/// C = A * B, or a Level3Work, in blocks of one size. Nothing that is allocated or planned for cuBLASMp is
/// timed.
class Product {
 public:
  Product(const Communicator& comm, const Context& context, const Library& mp, Level3 routine,
          const Shape& shape, Index block)
      : comm_(comm),
        mp_(mp),
        shape_(shape),
        a_(context, mp, shape.m, shape.k, block),
        b_(context, mp, shape.k, shape.n, block),
        c_(context, mp, shape.m, shape.n, block),
        level3_{routine, a_.matrix, b_.matrix, c_.matrix} {
    a_.fill(3 * comm.rank());
    b_.fill(3 * comm.rank() + 1);
    is_gemm() ? spoil() : level3_.fill();
    std::size_t host_bytes = 0;
    check(call(std::make_tuple(cublasMpGemm_bufferSize, cublasMpSyrk_bufferSize, cublasMpSyr2k_bufferSize,
                               cublasMpSymm_bufferSize, cublasMpTrmm_bufferSize, cublasMpTrsm_bufferSize),
               &work_bytes_, &host_bytes),
          "asking cuBLASMp for its workspace");
    // Registering it with NCCL would help only the products that gather or scatter a whole operand.
    work_ = allocate(work_bytes_);
    host_work_.resize(host_bytes);
  }

  double time_ours() {
    if (!is_gemm()) {
      level3_.reset();
      return time_together(comm_, [&] { level3_.run_ours(); });
    }
    return time_together(
        comm_, [&] { gemm(1, a_.matrix, b_.matrix, 0, c_.matrix, {.math = Math::native, .check = false}); });
  }

  double time_theirs() {
    if (!is_gemm()) level3_.reset();
    return time_together(comm_, [&] {
      check(call(std::make_tuple(cublasMpGemm, cublasMpSyrk, cublasMpSyr2k, cublasMpSymm, cublasMpTrmm,
                                 cublasMpTrsm),
                 work_.get(), work_bytes_, host_work_.data(), host_work_.size()),
            "cuBLASMp's routine");
      check(cudaStreamSynchronize(mp_.stream));
    });
  }

  bool both_correct() {
    if (!is_gemm()) return level3_.agrees_with([&] { time_theirs(); });
    spoil();
    time_theirs();
    const bool theirs = correct("cuBLASMp's");
    spoil();
    time_ours();
    return correct("our") && theirs;
  }

 private:
  [[nodiscard]] bool is_gemm() const { return level3_.routine == Level3::gemm; }

  /// Overwrites C, so that one library's result cannot pass for the other's.
  void spoil() const { c_.fill(3 * comm_.rank() + 2); }

  [[nodiscard]] bool correct(const char* whose) const {
    const Verdict verdict = verify(1, a_.matrix, b_.matrix, 0, c_.matrix, c_.matrix);
    if (!verdict.ok && comm_.rank() == 0)
      fmt::print(stderr, "{} result is wrong: {}\n", whose, verdict.fault);
    return verdict.ok;
  }

  /// Calls the routine's member of the tuple. cuBLASMp's TRMM is out of place.
  template <class Functions, class... Workspace>
  cublasMpStatus_t call(Functions functions, Workspace... workspace) const {
    static constexpr double one = 1;
    static constexpr double zero = 0;
    const auto of = [](const Operand& x) { return std::tuple(x.array.get(), 1, 1, x.descriptor.get()); };
    const auto run = [&](auto function, const auto&... groups) {
      return std::apply(function, std::tuple_cat(std::tuple(mp_.handle), groups...,
                                                 std::tuple(CUBLAS_COMPUTE_64F, workspace...)));
    };
    const auto [m, n, k] = shape_;
    const std::tuple beta(&zero);
    const std::tuple update(CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, n, k, &one);
    const std::tuple triangular(CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT,
                                m, n, &one);
    const auto& [gemm, syrk, syr2k, symm, trmm, trsm] = functions;
    switch (level3_.routine) {
      case Level3::syrk:
        return run(syrk, update, of(a_), beta, of(c_));
      case Level3::syr2k:
        return run(syr2k, update, of(a_), of(b_), beta, of(c_));
      case Level3::symm:
        return run(symm, std::tuple(CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, m, n, &one), of(a_), of(b_),
                   beta, of(c_));
      case Level3::trmm:
        return run(trmm, triangular, of(a_), of(b_), of(c_));
      case Level3::trsm:
        return run(trsm, triangular, of(a_), of(c_));
      default:
        return run(gemm, std::tuple(CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one), of(a_), of(b_), beta, of(c_));
    }
  }

  const Communicator& comm_;
  const Library& mp_;
  Shape shape_;
  Operand a_;
  Operand b_;
  Operand c_;
  Level3Work level3_;
  std::size_t work_bytes_ = 0;
  Handle<void*> work_;
  std::vector<std::byte> host_work_;
};

/// From 512 up to the size that leaves each rank one tile.
std::set<Index> block_sizes(const Shape& shape, const Library& mp) {
  const Index whole = (std::max({shape.m, shape.n, shape.k}) + mp.cols - 1) / mp.cols;
  std::set<Index> blocks{whole};
  for (Index block = 512; block < whole; block *= 2) blocks.insert(block);
  return blocks;
}

void compare(Level3 routine, const Shape& shape, std::optional<int> device, int rounds) {
  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus));
  const int gpu = device.value_or(comm.node().rank() % gpus);
  check(cudaSetDevice(gpu));
  const Context context(comm.get(),
                        {.backend = BackendKind::cuda, .transport = TransportKind::nccl, .devices = {gpu}});
  Library mp(comm);

  std::pair<double, Index> best{HUGE_VAL, 0};
  nlohmann::json seconds_by_block;
  for (const Index block : block_sizes(shape, mp)) {
    Product trial(comm, context, mp, routine, shape, block);
    trial.time_theirs();
    double seconds = trial.time_theirs();  // the same on all ranks
    if (seconds <= 0.5) seconds = median({seconds, trial.time_theirs(), trial.time_theirs()});
    seconds_by_block[std::to_string(block)] = seconds;
    best = std::min(best, {seconds, block});
  }

  Times times;
  bool verified = true;
  {
    Product product(comm, context, mp, routine, shape, best.second);
    product.time_theirs();
    product.time_ours();
    for (int round = 0; round < rounds; ++round) {
      times.baseline.push_back(product.time_theirs());
      times.ours.push_back(product.time_ours());
    }
    verified = product.both_correct();
  }

  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu));
  int version = 0;
  check(cublasMpGetVersion(&version), "cublasMpGetVersion");
  nlohmann::json report = peer_report(shape, times, best.second, verified, properties.name, routine);
  report["grid"] = {mp.rows, mp.cols};
  report["baseline_version"] = version;
  report["baseline_seconds_by_block"] = seconds_by_block;
  if (comm.rank() == 0) fmt::print("{}\n", report.dump());
  std::fflush(stdout);
  mp.close();
}

}  // namespace
}  // namespace gridgemm::benchmarks

int main(int argc, char** argv) {
  using namespace gridgemm;
  int provided = -1;
  try {
    Shape shape;
    std::optional<int> device;
    int rounds = 13;
    auto routine = detail::Level3::gemm;
    CLI::App app("Times gridgemm and cuBLASMp on block-cyclic matrices on the GPUs, one GPU for each rank.");
    benchmarks::add_shape_option(app, shape);
    app.add_option("--device", device, "Every rank's GPU; by default a node's ranks take its GPUs in turn");
    app.add_option("--rounds", rounds, "Timed products of each library")->check(CLI::PositiveNumber);
    benchmarks::add_routine_option(app, routine);
    CLI11_PARSE(app, argc, argv);
    benchmarks::require_square(routine, shape);
    detail::check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
    benchmarks::compare(routine, shape, device, rounds);
    return MPI_Finalize();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench_cublasmp: %s\n", error.what());
    if (provided >= 0) MPI_Abort(MPI_COMM_WORLD, 1);
    return 1;
  }
}
