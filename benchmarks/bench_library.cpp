// Times the library's f64 gemm on matrices that stay on one GPU, in turns with a baseline, and prints both as
// JSON. Every time is the host's, from the first call until the last result is there.

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include "api/inside.hpp"
#include "benchmarks/timing.hpp"
#include "core/clock.hpp"
#include "runtime/generate.hpp"

namespace gridgemm::benchmarks {
namespace {

struct Setting {
  Shape shape;
  int together = 1;
  bool unchecked = false;
};

struct Operands {
  Matrix a;
  Matrix b;
  Matrix c;
};

void fill(const Matrix& matrix, std::uint64_t seed) {
  detail::Context& inside = detail::Inside::context_of(matrix);
  inside.reserve_staging();
  fill_random(inside.team(), detail::Inside::of(matrix), {seed});
}

/// One plain NN call, and the wait for it.
class Cublas {
 public:
  explicit Cublas(const Operands& x)
      : shape_{x.c.rows(), x.c.cols(), x.a.cols()},
        a_(x.a.parts()[0].array),
        b_(x.b.parts()[0].array),
        c_(x.c.parts()[0].array) {
    cublasHandle_t handle = nullptr;
    if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) throw detail::failure("cublasCreate failed");
    handle_ = {handle, cublasDestroy};
  }

  void operator()() const {
    const double one = 1;
    const double zero = 0;
    const cublasStatus_t status =
        cublasDgemm_64(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, shape_.m, shape_.n, shape_.k, &one,
                       static_cast<double*>(a_.data), a_.ld, static_cast<double*>(b_.data), b_.ld, &zero,
                       static_cast<double*>(c_.data), c_.ld);
    if (status != CUBLAS_STATUS_SUCCESS || cudaStreamSynchronize(nullptr) != cudaSuccess)
      throw detail::failure("cublasDgemm failed");
  }

 private:
  Shape shape_;
  Array a_;
  Array b_;
  Array c_;
  detail::Handle<cublasHandle_t> handle_;
};

void compare(const Setting& setting) {
  const Context context(MPI_COMM_SELF, {.backend = BackendKind::cuda, .devices = {0}});
  const Shape shape = setting.shape;
  std::vector<Operands> products;
  for (std::uint64_t seed = 0; std::ssize(products) < setting.together; seed += 2) {
    products.push_back({{context, shape.m, shape.k, Type::f64},
                        {context, shape.k, shape.n, Type::f64},
                        {context, shape.m, shape.n, Type::f64}});
    fill(products.back().a, seed);
    fill(products.back().b, seed + 1);
  }

  const GemmOptions options{.math = Math::native, .check = !setting.unchecked};
  const auto start = [&](const Operands& x) { return gemm_async(1, x.a, x.b, 0, x.c, options); };
  std::vector<Request> requests;
  const auto ours = [&] {
    if (setting.together == 1) return void(gemm(1, products[0].a, products[0].b, 0, products[0].c, options));
    for (const Operands& x : products) requests.push_back(start(x));
    for (const Request& request : requests) request.wait();
    requests.clear();
  };
  const Cublas cublas(products[0]);
  const auto baseline = [&] {
    if (setting.together == 1) return cublas();
    for (const Operands& x : products) start(x).wait();
  };
  const auto seconds_each = [&](const auto& work) {
    const detail::Stopwatch watch;
    work();
    return watch.seconds() / setting.together;
  };

  ours();
  baseline();
  Times times;
  for (const detail::Stopwatch all; all.seconds() < 3;) {
    times.baseline.push_back(seconds_each(baseline));
    times.ours.push_back(seconds_each(ours));
  }
  for (const Operands& x : products) fill(x.c, 99);
  ours();
  const bool verified =
      std::ranges::all_of(products, [](const Operands& x) { return verify(1, x.a, x.b, 0, x.c, x.c).ok; });
  const std::string model = detail::Inside::of(context).description().workers[0].model;
  nlohmann::json report = peer_report(shape, times, 0, verified, model);
  report.erase("block");
  fmt::print("{}\n", report.dump());
}

}  // namespace
}  // namespace gridgemm::benchmarks

int main(int argc, char** argv) {
  try {
    gridgemm::benchmarks::Setting setting;
    CLI::App app("Times the library's gemm against cublasDgemm.");
    gridgemm::benchmarks::add_shape_option(app, setting.shape);
    app.add_option("--together", setting.together, "So many at once, against the same ones each waited for")
        ->check(CLI::PositiveNumber);
    app.add_flag("--no-check", setting.unchecked, "Turn the check off in the timed calls");
    CLI11_PARSE(app, argc, argv);
    int provided = 0;
    gridgemm::detail::check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided),
                                "MPI_Init_thread");
    gridgemm::benchmarks::compare(setting);
    return MPI_Finalize();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench_library: %s\n", error.what());
    return 1;
  }
}
