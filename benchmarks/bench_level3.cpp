// Times one of the library's level 3 routines on f64 matrices that stay on one GPU, in turns with cuBLAS's,
// and prints both as JSON. Every time is the host's, from the call until the result is there.

#include "api/inside.hpp"
#include "benchmarks/level3_work.hpp"
#include "benchmarks/on_gpu.hpp"
#include "core/clock.hpp"

namespace gridgemm::benchmarks {
namespace {

/// cuBLAS's TRMM is out of place, which is its faster form.
void run_cublas(cublasHandle_t handle, const Level3Work& work) {
  const auto array = [](const Matrix& matrix) {
    return reinterpret_cast<double*>(detail::Inside::of(matrix).first_share().data);
  };
  const double* a = array(work.a);
  const double* b = array(work.b);
  double* c = array(work.c);
  const Index n = work.c.rows();
  const Index ld = detail::Inside::of(work.c).first_share().ld;
  const double one = 1;
  const double zero = 0;
  constexpr auto left = CUBLAS_SIDE_LEFT;
  constexpr auto lower = CUBLAS_FILL_MODE_LOWER;
  constexpr auto plain = CUBLAS_OP_N;
  constexpr auto non_unit = CUBLAS_DIAG_NON_UNIT;
  const Level3 routine = work.routine;
  if (routine == Level3::syrk) check(cublasDsyrk_64(handle, lower, plain, n, n, &one, a, ld, &zero, c, ld));
  if (routine == Level3::syr2k)
    check(cublasDsyr2k_64(handle, lower, plain, n, n, &one, a, ld, b, ld, &zero, c, ld));
  if (routine == Level3::symm)
    check(cublasDsymm_64(handle, left, lower, n, n, &one, a, ld, b, ld, &zero, c, ld));
  if (routine == Level3::trmm)
    check(cublasDtrmm_64(handle, left, lower, plain, non_unit, n, n, &one, a, ld, b, ld, c, ld));
  if (routine == Level3::trsm)
    check(cublasDtrsm_64(handle, left, lower, plain, non_unit, n, n, &one, a, ld, c, ld));
  finish();
}

void compare(Level3 routine, const Shape& shape) {
  const Context context(MPI_COMM_SELF, {.backend = BackendKind::cuda, .devices = {0}});
  const auto square = [&] { return Matrix(context, shape.n, shape.n, Type::f64); };
  const Level3Work work{routine, square(), square(), square()};
  work.fill();
  const auto cublas = make_cublas();
  const auto baseline = [&] { run_cublas(cublas.get(), work); };
  const bool verified = work.agrees_with(baseline);

  const auto seconds_of = [&](const auto& call) {
    work.reset();
    const detail::Stopwatch watch;
    call();
    return watch.seconds();
  };
  Times times;
  for (const detail::Stopwatch all; all.seconds() < 3;) {
    times.baseline.push_back(seconds_of(baseline));
    times.ours.push_back(seconds_of([&] { work.run_ours(); }));
  }
  const std::string model = detail::Inside::of(context).description().workers[0].model;
  nlohmann::json report = peer_report(shape, times, 0, verified, model, routine);
  report.erase("block");
  fmt::print("{}\n", report.dump());
}

}  // namespace
}  // namespace gridgemm::benchmarks

int main(int argc, char** argv) {
  using namespace gridgemm;
  try {
    Shape shape;
    auto routine = detail::Level3::gemm;
    CLI::App app("Times a level 3 routine of the library against cuBLAS's.");
    benchmarks::add_shape_option(app, shape);
    benchmarks::add_routine_option(app, routine)->required();
    CLI11_PARSE(app, argc, argv);
    benchmarks::require_square(routine, shape);
    detail::check_mpi(MPI_Init(nullptr, nullptr), "MPI_Init");
    benchmarks::compare(routine, shape);
    return MPI_Finalize();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench_level3: %s\n", error.what());
    return 1;
  }
}
