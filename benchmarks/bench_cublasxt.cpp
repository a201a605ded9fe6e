// Times an f64 product of matrices in host memory, ours and cublasXt's in turns on the same arrays,
// and prints both as JSON. cublasXt gets its best block size.

#include <cublasXt.h>

#include "benchmarks/timing.hpp"
#include "check/product_check.hpp"
#include "core/error.hpp"
#include "driver/driver.hpp"
#include "driver/job.hpp"
#include "driver/wrapping.hpp"
#include "runtime/generate.hpp"

namespace gridgemm::detail {
namespace {

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw failure("cublasXt failed: {}", cublasGetStatusString(status));
}

/// Pageable arrays go the way that the drop-in takes, whose time includes the check.
void compare(const Shape& shape, bool pageable) {
  Context context(MPI_COMM_SELF, {.backend = BackendKind::cuda, .devices = {0}});
  Team& team = context.team();
  const Operand on_host{.residence = Residence::host};
  const Plan plan =
      plan_job(context, {shape, Type::f64, on_host, on_host, on_host}, {.math = Math::native}).plan();
  prepare(team, plan);
  Product product{.a = Matrix::allocate(team, plan.a, Type::f64),
                  .b = Matrix::allocate(team, plan.b, Type::f64),
                  .c = Matrix::allocate(team, plan.c, Type::f64)};
  product.old_c = product.c;
  fill_random(team, product.a, {1});
  fill_random(team, product.b, {2});

  cublasXtHandle_t raw = nullptr;
  check(cublasXtCreate(&raw));
  const Handle<cublasXtHandle_t> xt(raw, cublasXtDestroy);
  int gpu = 0;
  check(cublasXtDeviceSelect(raw, 1, &gpu));
  std::array<double*, 3> arrays{};
  std::array<std::vector<double>, 3> vectors;
  for (std::size_t i = 0; Matrix * matrix : {&product.a, &product.b, &product.c}) {
    const View pinned = matrix->view(team.workers()[0], {}, {});
    arrays.at(i) = reinterpret_cast<double*>(pinned.data);
    if (pageable) {
      vectors.at(i).assign(arrays.at(i), arrays.at(i) + pinned.ld * matrix->cols());
      arrays.at(i) = vectors.at(i).data();
      *matrix =
          wrap_arrays(context, matrix->layout(), Type::f64, Order::column_major, {{arrays.at(i), pinned.ld}});
    }
    ++i;
  }
  const auto ours = [&] {
    return time_together(team.comm(), [&] {
      if (pageable) return void(start_product(context, product, {}, true)());
      execute(team, plan, product);
    });
  };
  const auto theirs = [&](int block) {
    const double one = 1;
    const double zero = 0;
    check(cublasXtSetBlockDim(raw, block));
    return time_together(team.comm(), [&] {
      check(cublasXtDgemm(raw, CUBLAS_OP_N, CUBLAS_OP_N, shape.m, shape.n, shape.k, &one, arrays[0],
                          padded(shape.m), arrays[1], padded(shape.k), &zero, arrays[2], padded(shape.m)));
    });
  };

  std::pair<double, int> best{HUGE_VAL, 0};
  for (const int block : {2048, 4096, 6144, 8192, 16384}) {
    theirs(block);
    best = std::min(best, {theirs(block), block});
  }
  bool verified = check_product(team, product).ok;
  ours();
  benchmarks::Times times;
  for (int left = pageable ? 3 : 9; left > 0; --left) {
    times.baseline.push_back(theirs(best.second));
    if (left == 1) fill_random(team, product.c, {3});
    times.ours.push_back(ours());
  }
  verified = verified && check_product(team, product).ok;

  const std::string model = context.description().workers[0].model;
  fmt::print("{}\n", benchmarks::peer_report(shape, times, best.second, verified, model).dump());
}

}  // namespace
}  // namespace gridgemm::detail

int main(int argc, char** argv) {
  try {
    gridgemm::Shape shape;
    CLI::App app("Times gridgemm and cublasXt on matrices in host memory.");
    gridgemm::benchmarks::add_shape_option(app, shape);
    bool pageable = false;
    app.add_flag("--pageable", pageable, "Ordinary host memory, not pinned");
    CLI11_PARSE(app, argc, argv);
    int provided = 0;
    gridgemm::detail::check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided),
                                "MPI_Init_thread");
    gridgemm::detail::compare(shape, pageable);
    return MPI_Finalize();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench_cublasxt: %s\n", error.what());
    return 1;
  }
}
