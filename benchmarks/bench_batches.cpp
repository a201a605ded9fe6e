// Times batches, a Gram matrix and reductions on one GPU, each in turns with what a user would write with
// cuBLAS, and prints a line of JSON for each. Every time is the host's, from the first call until the result
// is there. The operands are the program's own arrays, so all the memory that the library counts is
// workspace.

#include <numeric>
#include <random>

#include "benchmarks/turns.hpp"
#include "kernels/launch.hpp"
#include "platform/communicator.hpp"

namespace gridgemm::benchmarks {
namespace {

template <class Real>
constexpr Type type_of = sizeof(Real) == 4 ? Type::f32 : Type::f64;

template <class Real>
constexpr Real one = 1;
template <class Real>
constexpr Real zero = 0;

template <class Real>
DeviceArray<Real> random_array(Index count, std::uint64_t seed) {
  DeviceArray<Real> array(count);
  const auto view = detail::View::dense(reinterpret_cast<std::byte*>(array.data()), type_of<Real>, count, 1,
                                        Order::column_major);
  detail::kernels::fill_random(nullptr, view, view.rows, view.cols, false, {seed});
  finish();
  return array;
}

/// In increasing order.
std::vector<Index> random_fifth(Index count, std::mt19937_64& generator) {
  std::vector<Index> all(count);
  std::iota(all.begin(), all.end(), 0);
  std::vector<Index> kept;
  std::sample(all.begin(), all.end(), std::back_inserter(kept), std::max<Index>(count / 5, 1), generator);
  return kept;
}

/// As many pages of that shape as the array holds.
template <class Real>
Stack stack(const Context& context, const DeviceArray<Real>& array, Index rows, Index cols, Order order) {
  const Index pages = array.size() / (rows * cols);
  (order == Order::row_major ? rows : cols) *= pages;
  return {Matrix::wrap(context, rows, cols, type_of<Real>, {.order = order}, {{array.data()}}), pages};
}

template <class Real>
Stack vectors(const Context& context, const DeviceArray<Real>& array, Index length, Order order) {
  return order == Order::row_major ? stack(context, array, 1, length, order)
                                   : stack(context, array, length, 1, order);
}

Ours run_of(const Batch& batch) {
  return [batch](const GemmOptions& options) { return gemm(batch, options); };
}

Json matrix_vector(const Context& context, const Setting& setting) {
  const Index pages = setting.extent(1000);
  const Index n = setting.extent(512);
  const auto a = random_array<double>(pages * n * n, 1);
  const auto x = random_array<double>(pages * n, 2);
  const DeviceArray<double> y(pages * n);
  const DeviceArray<double> expected(y.size());
  const Batch batch{.a = stack(context, a, n, n, setting.order),
                    .b = stack(context, x, n, 1, setting.order),
                    .result = stack(context, y, n, 1, setting.order)};

  std::array<detail::Handle<cudaStream_t>, 16> streams;
  std::vector<detail::Handle<cublasHandle_t>> handles;
  for (auto& stream : streams) {
    stream = make_stream();
    handles.push_back(make_cublas(stream.get()));
  }
  const auto loop = [&] {
    for (Index page = 0; page < pages; ++page) {
      check(cublasDgemv(handles[page % handles.size()].get(), setting.by_rows() ? CUBLAS_OP_T : CUBLAS_OP_N,
                        int(n), int(n), &one<double>, a.data() + page * n * n, int(n), x.data() + page * n, 1,
                        &zero<double>, expected.data() + page * n, 1));
    }
  };

  // These two move as many bytes as the products must. Several passes keep the launch out of the bandwidth.
  const Index half = detail::ceil_div(a.size() + x.size() + y.size(), 64) * 32;
  const auto traffic = random_array<double>(2 * half, 3);
  const auto read = [&] { read_through(traffic.data(), traffic.bytes()); };
  const auto copy = [&] {
    check(cudaMemcpyAsync(traffic.data() + half, traffic.data(), traffic.bytes() / 2,
                          cudaMemcpyDeviceToDevice));
  };
  Json report = compare(setting, run_of(batch), {{"cublasDgemv", loop}, {"copy", copy, 4}, {"read", read, 4}},
                        y, expected, n);
  report["bytes"] = traffic.bytes();
  return report;
}

Json diagonal(const Context& context, const Setting& setting) {
  const Index pages = setting.extent(1000);
  const Index m = setting.extent(58);
  const Index k = setting.extent(3);
  const auto a = random_array<float>(pages * m * k, 1);
  const auto weights = random_array<float>(pages * k, 2);
  const DeviceArray<float> result(a.size());
  const DeviceArray<float> expected(a.size());
  const Batch batch{.a = stack(context, a, m, k, setting.order),
                    .result = stack(context, result, m, k, setting.order),
                    .inner = vectors(context, weights, k, setting.order)};

  const auto cublas = make_cublas();
  const cublasSideMode_t side = setting.by_rows() ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
  const int ld = int(setting.by_rows() ? k : m);
  const int lines = int(setting.by_rows() ? m : k);
  const auto loop = [&] {
    for (Index page = 0; page < pages; ++page) {
      check(cublasSdgmm(cublas.get(), side, ld, lines, a.data() + page * m * k, ld, weights.data() + page * k,
                        1, expected.data() + page * m * k, ld));
    }
  };
  return compare(setting, run_of(batch), {{"cublasSdgmm", loop}}, result, expected, 1);
}

Json small_products(const Context& context, const Setting& setting) {
  const Index pages = setting.extent(10'000);
  const Index n = setting.extent(64);
  const auto a = random_array<double>(pages * n * n, 1);
  const auto b = random_array<double>(a.size(), 2);
  const DeviceArray<double> c(a.size());
  const DeviceArray<double> expected(a.size());
  const Batch batch{.a = stack(context, a, n, n, setting.order),
                    .b = stack(context, b, n, n, setting.order),
                    .result = stack(context, c, n, n, setting.order)};

  const auto cublas = make_cublas();
  const double* left = (setting.by_rows() ? b : a).data();
  const double* right = (setting.by_rows() ? a : b).data();
  const auto call = [&] {
    check(cublasDgemmStridedBatched(cublas.get(), CUBLAS_OP_N, CUBLAS_OP_N, int(n), int(n), int(n),
                                    &one<double>, left, int(n), n * n, right, int(n), n * n, &zero<double>,
                                    expected.data(), int(n), n * n, int(pages)));
  };
  return compare(setting, run_of(batch), {{"cublasDgemmStridedBatched", call}}, c, expected, n);
}

Json gram(const Context& context, const Setting& setting) {
  const Index k = setting.extent(9000);
  const Index n = setting.extent(24'000);
  const auto values = random_array<float>(k * n, 1);
  const DeviceArray<float> result(n * n);
  const DeviceArray<float> expected(n * n);
  const Matrix x = stack(context, values, k, n, setting.order).matrix;
  const Matrix c = stack(context, result, n, n, setting.order).matrix;
  const auto ours = [&](const GemmOptions& options) { return gemm(1, x.with(Op::t), x, 0, c, options); };

  const auto cublas = make_cublas();
  const bool by_rows = setting.by_rows();
  const int ld = int(by_rows ? n : k);
  const auto call = [&] {
    check(cublasSgemm(cublas.get(), by_rows ? CUBLAS_OP_N : CUBLAS_OP_T, by_rows ? CUBLAS_OP_T : CUBLAS_OP_N,
                      int(n), int(n), int(k), &one<float>, values.data(), ld, values.data(), ld, &zero<float>,
                      expected.data(), int(n)));
  };
  return compare(setting, ours, {{"cublasSgemm", call}}, result, expected, k);
}

/// The residuals of many subset regressions, on some of the observations. A is row-major in any setting.
template <Reduction reduce>
Json regression(const Context& context, const Setting& setting) {
  const Index m = setting.extent(1'000'000);
  const Index k = setting.extent(256);
  const Index n = setting.extent(25);
  const Index pages = setting.extent(50);
  const auto a = random_array<double>(m * k, 1);
  const auto b = random_array<double>(pages * k * n, 2);
  const auto y = random_array<double>(m, 3);

  std::mt19937_64 generator(4);
  const std::vector<Index> rows = random_fifth(m, generator);
  const std::vector<double> host_b = b.on_host();
  std::vector<double> masks(pages * k);
  std::vector<double> host_folded(host_b.size());  // k x (pages * n), column-major
  for (Index page = 0; page < pages; ++page) {
    for (const Index i : random_fifth(k, generator)) {
      masks[page * k + i] = 1;
      for (Index j = 0; j < n; ++j)
        host_folded[(page * n + j) * k + i] =
            host_b[page * k * n + (setting.by_rows() ? i * n + j : j * k + i)];
    }
  }
  const DeviceArray<double> inner(masks);
  const DeviceArray<double> result(pages * n);
  const Batch batch{.a = stack(context, a, m, k, Order::row_major),
                    .b = stack(context, b, k, n, setting.order),
                    .result = vectors(context, result, n, setting.order),
                    .beta = -1,
                    .c = stack(context, y, m, 1, setting.order),
                    .inner = vectors(context, inner, k, setting.order),
                    .rows = rows,
                    .reduce = reduce};

  const Index kept = std::ssize(rows);
  const DeviceArray<Index> row_list(rows);
  const DeviceArray<double> folded(host_folded);
  const DeviceArray<double> kept_a(kept * k);
  const DeviceArray<double> kept_y(kept);
  const DeviceArray<double> fitted(kept * pages * n);
  const DeviceArray<double> expected(result.size());
  const auto cublas = make_cublas();
  const auto steps = [&] {
    gather_rows(a.data(), y.data(), k, row_list.data(), kept, kept_a.data(), kept_y.data());
    check(cublasDgemm(cublas.get(), CUBLAS_OP_T, CUBLAS_OP_N, int(kept), int(pages * n), int(k), &one<double>,
                      kept_a.data(), int(k), folded.data(), int(k), &zero<double>, fitted.data(), int(kept)));
    check(cudaMemsetAsync(expected.data(), 0, expected.bytes()));
    reduce_residuals(fitted.data(), kept_y.data(), kept, pages * n, reduce, expected.data());
  };
  Json report =
      compare(setting, run_of(batch), {{"gather, cublasDgemm, reduce", steps}}, result, expected, kept + k);
  report["baseline_workspace"] = kept_a.bytes() + kept_y.bytes() + fitted.bytes();
  return report;
}

using Case = Json (*)(const Context&, const Setting&);
const std::vector<std::pair<std::string, Case>> cases{{"gemv", matrix_vector},
                                                      {"diagonal", diagonal},
                                                      {"small", small_products},
                                                      {"gram", gram},
                                                      {"sumsq", regression<Reduction::sumsq>},
                                                      {"sum", regression<Reduction::sum>}};

/// Whether it ran and was right. It has a context of its own, so that no other case's workspace counts.
bool run_case(const std::string& name, Case run, const Setting& setting) try {
  const Context context(MPI_COMM_SELF, {.backend = BackendKind::cuda, .devices = {0}});
  check(cudaSetDevice(0));
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0));
  Json report = {{"case", name}, {"order", setting.by_rows() ? "row-major" : "column-major"}};
  report.update(run(context, setting));
  report["hardware"]["workers"][0]["model"] = std::string(device.name);
  fmt::print("{}\n", report.dump());
  std::fflush(stdout);
  return report["verified"].get<bool>();
} catch (const Error& error) {
  fmt::print(stderr, "bench_batches: {}: {}\n", name, error.what());
  return false;
}

}  // namespace
}  // namespace gridgemm::benchmarks

int main(int argc, char** argv) {
  using namespace gridgemm::benchmarks;
  try {
    Setting setting;
    std::vector<std::string> chosen;
    CLI::App app("Times batches, a Gram matrix and reductions against cuBLAS.");
    app.add_option("--case", chosen, "By default all")->check(CLI::IsMember(cases));
    app.add_flag_callback(
        "--column-major", [&] { setting.order = gridgemm::Order::column_major; }, "The stacks' order");
    app.add_option("--shrink", setting.shrink, "Divides every extent")->check(CLI::PositiveNumber);
    app.add_option("--seconds", setting.seconds, "For each case, at least")->check(CLI::NonNegativeNumber);
    CLI11_PARSE(app, argc, argv);
    int provided = 0;
    gridgemm::detail::check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided),
                                "MPI_Init_thread");
    bool ok = true;
    for (const auto& [name, run] : cases)
      if (chosen.empty() || std::ranges::count(chosen, name) > 0) ok &= run_case(name, run, setting);
    return MPI_Finalize() == MPI_SUCCESS && ok ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench_batches: %s\n", error.what());
    return 1;
  }
}
