// The entry points of the drop-in. No exception leaves them: as in PBLAS, an error ends the job.

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "core/error.hpp"
#include "platform/node.hpp"
#include "scalapack/host_copy.hpp"
#include "scalapack/products.hpp"

extern "C" {
void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);
void Cblacs_get(int context, int what, int* value);
MPI_Comm Cblacs2sys_handle(int handle);
[[gnu::weak]] void PB_Cabort(int context, const char* routine, int info);  // PBLAS's tester has its own
}

namespace gridgemm::detail::scalapack {
namespace {

[[noreturn]] void abort_job(const std::string& message) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::fputs(fmt::format("gridgemm: rank {} on {}: {}\n", rank, host_name(), message).c_str(), stderr);
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::_Exit(1);
}

/// What the process's calls have in common.
struct Process {
  Settings settings;
  int rank = 0;
  std::atomic<Index> taken = 0;
  std::atomic<Index> passed_on = 0;

  Process() {
    const char* text = std::getenv("GRIDGEMM_OPTIONS");  // NOLINT(concurrency-mt-unsafe)
    settings = parse_settings(text == nullptr ? "" : text);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    if (!settings.summary || rank != 0) return;
    std::fprintf(stderr, "gridgemm: rank 0 took %ld calls of p?gemm, and passed on %ld\n", taken.load(),
                 passed_on.load());
  }
};

/// Whether the call is done with. It can be declined only if there is another p?gemm to take it.
bool take(const Call& call, const ProcessGrid& grid, const char* routine, bool can_decline) {
  static Process process;
  const int context = call.a.descriptor.context;
  if (can_decline && !process.settings.worth_taking(call.shape, call.type, grid.rows * grid.cols)) {
    ++process.passed_on;
    return false;
  }

  if (const int code = first_error(call, grid); code != 0) {
    if (PB_Cabort == nullptr) abort_job(fmt::format("{}: parameter {} has an illegal value", routine, -code));
    PB_Cabort(context, routine, code);
  } else if (call.shape.m > 0 && call.shape.n > 0) {
    constexpr int grid_communicator = 10;
    int handle = 0;
    Cblacs_get(context, grid_communicator, &handle);
    Context& ours = context_of(Cblacs2sys_handle(handle), process.settings.options);
    try {
      multiply(ours, call, grid, process.settings);
    } catch (const Error& error) {
      // Such as too little memory. C is as it was, so the next p?gemm can take over, unless the user insists
      // on us.
      const bool declines = can_decline && !process.settings.insists(call.shape, call.type);
      if (!declines || !error.on_all_ranks() || error.status() != Status::bad_input) throw;
      ours.release();
      ++process.passed_on;
      return false;
    }
  }
  ++process.taken;
  return true;
}

/// Calls gemm(a, b, c) with arrays that the host can reach.
void on_the_host(const Call& call, const ProcessGrid& grid, const auto& gemm) {
  if (!uses_gpus() || first_error(call, grid) != 0) return gemm(call.a.data, call.b.data, call.c.data);
  const auto copy_of = [&](const Submatrix& operand, char op, Index rows, Index cols) {
    if (op_of(op) != Op::n) std::swap(rows, cols);
    return HostCopy(operand, rows, cols, call.type, grid);
  };
  const auto [m, n, k] = call.shape;
  const HostCopy a = copy_of(call.a, call.op_a, m, k);
  const HostCopy b = copy_of(call.b, call.op_b, k, n);
  const HostCopy c = copy_of(call.c, 'N', m, n);
  gemm(a.data(), b.data(), c.data());
  c.copy_back();
}

/// `next` is the next p?gemm in the link order, if the call may be passed on to it.
template <class T>
void run(Type type, const char* routine, void* next, const char* op_a, const char* op_b, const int* m,
         const int* n, const int* k, const void* alpha, void* a, const int* ia, const int* ja,
         const int* desc_a, void* b, const int* ib, const int* jb, const int* desc_b, const void* beta,
         void* c, const int* ic, const int* jc, const int* desc_c) noexcept {
  try {
    const Call call{type,
                    *op_a,
                    *op_b,
                    {*m, *n, *k},
                    Scalar(*static_cast<const T*>(alpha)),
                    {a, *ia, *ja, Descriptor(desc_a)},
                    {b, *ib, *jb, Descriptor(desc_b)},
                    Scalar(*static_cast<const T*>(beta)),
                    {c, *ic, *jc, Descriptor(desc_c)}};
    ProcessGrid grid;
    Cblacs_gridinfo(call.a.descriptor.context, &grid.rows, &grid.cols, &grid.row, &grid.col);
    if (take(call, grid, routine, next != nullptr)) return;
    const auto pass_on = [&](auto... arguments) {
      reinterpret_cast<void (*)(decltype(arguments)...)>(next)(arguments...);
    };
    on_the_host(call, grid, [&](void* x, void* y, void* z) {
      pass_on(op_a, op_b, m, n, k, alpha, x, ia, ja, desc_a, y, ib, jb, desc_b, beta, z, ic, jc, desc_c);
    });
  } catch (const std::exception& error) {
    abort_job(std::string(routine) + ": " + error.what());
  }
}

}  // namespace

// Each precision has PBLAS's name, and ours for C and for Fortran. Ours never pass a call on.
#define GRIDGEMM_ENTRY(entry, routine, T, type, find_next)                                                   \
  extern "C" void entry(const char* op_a, const char* op_b, const int* m, const int* n, const int* k,        \
                        const void* alpha, void* a, const int* ia, const int* ja, const int* desc_a,         \
                        void* b, const int* ib, const int* jb, const int* desc_b, const void* beta, void* c, \
                        const int* ic, const int* jc, const int* desc_c) {                                   \
    static void* const next = find_next;                                                                     \
    run<T>(type, routine, next, op_a, op_b, m, n, k, alpha, a, ia, ja, desc_a, b, ib, jb, desc_b, beta, c,   \
           ic, jc, desc_c);                                                                                  \
  }
#define GRIDGEMM_PRECISION(name, routine, T, type)                       \
  GRIDGEMM_ENTRY(name##_, routine, T, type, dlsym(RTLD_NEXT, #name "_")) \
  GRIDGEMM_ENTRY(gridgemm_##name, routine, T, type, nullptr)             \
  GRIDGEMM_ENTRY(gridgemm_##name##_, routine, T, type, nullptr)

GRIDGEMM_PRECISION(psgemm, "PSGEMM", float, Type::f32)
GRIDGEMM_PRECISION(pdgemm, "PDGEMM", double, Type::f64)
GRIDGEMM_PRECISION(pcgemm, "PCGEMM", std::complex<float>, Type::c64)
GRIDGEMM_PRECISION(pzgemm, "PZGEMM", std::complex<double>, Type::c128)

}  // namespace gridgemm::detail::scalapack
