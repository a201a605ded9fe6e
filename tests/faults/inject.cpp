// Preloaded into the program, this makes library calls go wrong. INJECT is a list of faults, each
// "RANK CALL NTH ACTION NUMBER". On that rank, the NTH call whose name starts with CALL, counting from 1,
//
//     signal    raises that signal, and is then made
//     sleep     sleeps for that many milliseconds, and is then made
//     fail      fails with that errno, or with that status of CUDA, cuBLAS or NCCL
//     break     does the same, and so does every later one
//     spoil     adds that much to the first entry of a GEMM of CBLAS, or to the first double that MPI sends
//     swap      exchanges the first two entries of such a GEMM
//     drop      is a GEMM that adds nothing, and so are the next ones, up to that many in all
//     double    is likewise a GEMM that adds twice as much
//     stale     is likewise a GEMM that is not made
//
// and first says "injected into process PID" on standard error. So that MPI and BLAS can start, calls on a
// descriptor count only for files under the current folder, and mmap only for gridgemm's own of 64 KiB or
// more. A read of 4 KiB or less, as of HDF5's metadata, has the name `peek`.

#include <dlfcn.h>
#include <mpi.h>
#include <sys/types.h>
#include <unistd.h>

#include <atomic>
#include <complex>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <sstream>
#include <thread>

namespace {

namespace fs = std::filesystem;

struct Fault {
  std::string call;
  int nth = 0;
  std::string action;
  int number = 0;
  int calls = 0;
};

std::deque<Fault>* read_faults() {
  const auto variable = [](const char* name, const char* otherwise) {
    const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    return text == nullptr ? otherwise : text;
  };
  auto* faults = new std::deque<Fault>;  // never freed, as calls go on after static destructors
  std::istringstream words(variable("INJECT", ""));
  Fault fault;
  for (std::string rank; words >> rank >> fault.call >> fault.nth >> fault.action >> fault.number;) {
    if (rank == variable("OMPI_COMM_WORLD_RANK", variable("PMI_RANK", "0"))) faults->push_back(fault);
  }
  return faults;
}

/// Counts a call, and does what comes before it. Returns the fault that is due, if one is.
const Fault* strike(std::string_view call) {
  static auto* const faults = read_faults();
  const Fault* due = nullptr;
  for (Fault& fault : *faults) {
    if (!call.starts_with(fault.call)) continue;
    const int count = ++std::atomic_ref(fault.calls);
    const bool repeats = fault.action == "drop" || fault.action == "double" || fault.action == "stale";
    const bool lasts = fault.action == "break" || (repeats && count - fault.nth < fault.number);
    if (count == fault.nth || (count > fault.nth && lasts)) due = &fault;
    if (count != fault.nth) continue;
    std::fprintf(stderr, "injected into process %d\n", getpid());
    if (fault.action == "signal") std::raise(fault.number);
    if (fault.action == "sleep") std::this_thread::sleep_for(std::chrono::milliseconds(fault.number));
  }
  return due;
}

bool fails(const Fault* fault) {
  return fault != nullptr && (fault->action == "fail" || fault->action == "break");
}

template <class Result, class... Arguments>
Result pass_on(void* library, const char* call, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, call))(arguments...);
}

/// Counts as `name`, unless that is null.
template <class Result, class... Arguments>
Result posix(const char* name, const char* call, Arguments... arguments) {
  const Fault* fault = name != nullptr ? strike(name) : nullptr;
  if (!fails(fault)) return pass_on<Result>(RTLD_NEXT, call, arguments...);
  errno = fault->number;
  return Result(-1);  // NOLINT(performance-no-int-to-ptr): MAP_FAILED
}

template <class Result, class... Arguments>
Result on_file(const char* call, const char* name, int descriptor, Arguments... arguments) {
  std::error_code ignored;
  const fs::path file = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
  return posix<Result>(file.native().starts_with(fs::current_path(ignored).native()) ? name : nullptr, call,
                       descriptor, arguments...);
}

/// The program or library that holds this code.
fs::path file_of(const void* code) {
  Dl_info found{};
  return dladdr(code, &found) == 0 ? "" : found.dli_fname;
}

/// The CUDA back end is loaded without RTLD_GLOBAL, so RTLD_NEXT does not reach its libraries.
void* loaded(const fs::path& library) {
  void* const handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) std::abort();
  return handle;
}

template <class... Arguments>
int on_gpu(const fs::path& caller, const char* call, Arguments... arguments) {
  if (const Fault* fault = strike(call); fails(fault)) return fault->number;
  return pass_on<int>(loaded(caller), call, arguments...);
}

bool does(const Fault* fault, std::string_view action) { return fault != nullptr && fault->action == action; }

/// `run` makes the call with the alpha that it is given. `c` is null if it is on a GPU.
template <class T>
int gemm(const char* call, T alpha, void* c, const auto& run) {
  const Fault* fault = strike(call);
  if (fails(fault)) return fault->number;
  if (does(fault, "stale")) return 0;
  const int status = run(does(fault, "drop") ? T(0) : does(fault, "double") ? alpha + alpha : alpha);
  auto* const entries = static_cast<T*>(c);
  if (does(fault, "spoil")) entries[0] += T(float(fault->number));
  if (does(fault, "swap")) std::swap(entries[0], entries[1]);
  return status;
}

// CBLAS takes real scalars by value, and complex ones by address.
template <class T>
using Passed = std::conditional_t<std::is_floating_point_v<T>, T, const T*>;

template <class T>
Passed<T> passed(const T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return &value;
  }
}

template <class T>
T value_of(Passed<T> scalar) {
  if constexpr (std::is_floating_point_v<T>) {
    return scalar;
  } else {
    return *scalar;
  }
}

void before_sending(const char* call, const void* data) {
  const Fault* fault = strike(call);
  if (does(fault, "spoil")) *static_cast<double*>(const_cast<void*>(data)) += fault->number;
}

}  // namespace

#define CALLER file_of(__builtin_return_address(0))

// Each has a name of its own, which the label replaces, so that it need not match a header's declaration.
#define INTERCEPT(Result, call, parameters, body)         \
  Result intercepted_##call parameters __asm__(#call);    \
  Result intercepted_##call parameters {                  \
    constexpr const char* name = #call;                   \
    return body; /* NOLINT(bugprone-macro-parentheses) */ \
  }

#define TRANSFER(call, Count)                                             \
  INTERCEPT(ssize_t, call, (int file, void* data, Count count, off_t at), \
            on_file<ssize_t>(name, name, file, data, count, at))

#define READ(call)                                                         \
  INTERCEPT(ssize_t, call, (int file, void* data, size_t bytes, off_t at), \
            on_file<ssize_t>(name, bytes > 4096 ? name : "peek", file, data, bytes, at))

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define GEMM(call, T)                                                                                        \
  INTERCEPT(int, call,                                                                                       \
            (int order, int op_a, int op_b, int m, int n, int k, Passed<T> alpha, const void* a, int lda,    \
             const void* b, int ldb, Passed<T> beta, void* c, int ldc),                                      \
            gemm(name, value_of<T>(alpha), c, [&](const T& used) {                                           \
              pass_on<void>(RTLD_NEXT, name, order, op_a, op_b, m, n, k, passed(used), a, lda, b, ldb, beta, \
                            c, ldc);                                                                         \
              return 0;                                                                                      \
            }))

#define GPU_GEMM(letter, T)                                                                                 \
  INTERCEPT(                                                                                                \
      int, cublas##letter##gemm_v2_64,                                                                      \
      (void* handle, int op_a, int op_b, int64_t m, int64_t n, int64_t k, const T* alpha, const void* a,    \
       int64_t lda, const void* b, int64_t ldb, const void* beta, void* c, int64_t ldc),                    \
      (gemm(name, *alpha, nullptr, [&, caller = CALLER](const T& used) {                                    \
        return pass_on<int>(loaded(caller), name, handle, op_a, op_b, m, n, k, &used, a, lda, b, ldb, beta, \
                            c, ldc);                                                                        \
      })))                                                                                                  \
  INTERCEPT(int, cublas##letter##gemmStridedBatched_64,                                                     \
            (void* handle, int op_a, int op_b, int64_t m, int64_t n, int64_t k, const T* alpha,             \
             const void* a, int64_t lda, int64_t a_step, const void* b, int64_t ldb, int64_t b_step,        \
             const void* beta, void* c, int64_t ldc, int64_t c_step, int64_t count),                        \
            (gemm(name, *alpha, nullptr, [&, caller = CALLER](const T& used) {                              \
              return pass_on<int>(loaded(caller), name, handle, op_a, op_b, m, n, k, &used, a, lda, a_step, \
                                  b, ldb, b_step, beta, c, ldc, c_step, count);                             \
            })))
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC visibility push(default)

READ(pread)
READ(pread64)
TRANSFER(preadv, int)
TRANSFER(preadv64, int)
TRANSFER(pwrite, size_t)
TRANSFER(pwrite64, size_t)
TRANSFER(pwritev, int)
TRANSFER(pwritev64, int)
INTERCEPT(int, fsync, (int file), on_file<int>(name, name, file))
INTERCEPT(int, fdatasync, (int file), on_file<int>(name, name, file))
INTERCEPT(int, fallocate, (int file, int mode, off_t at, off_t bytes),
          on_file<int>(name, name, file, mode, at, bytes))
INTERCEPT(int, fallocate64, (int file, int mode, off_t at, off_t bytes),
          on_file<int>(name, name, file, mode, at, bytes))
INTERCEPT(int, rename, (const char* from, const char* to), posix<int>(name, name, from, to))
INTERCEPT(int, renameat2, (int at, const char* from, int to_at, const char* to, unsigned flags),
          posix<int>(name, name, at, from, to_at, to, flags))
INTERCEPT(void*, mmap, (void* where, size_t bytes, int protection, int flags, int file, off_t at),
          posix<void*>(bytes >= 65536 && CALLER.filename() == "gridgemm" ? name : nullptr, name, where, bytes,
                       protection, flags, file, at))

GEMM(cblas_sgemm, float)
GEMM(cblas_dgemm, double)
GEMM(cblas_cgemm, std::complex<float>)
GEMM(cblas_zgemm, std::complex<double>)
GPU_GEMM(S, float)
GPU_GEMM(D, double)
GPU_GEMM(C, std::complex<float>)
GPU_GEMM(Z, std::complex<double>)

int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
  before_sending("MPI_Isend", buf);
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

INTERCEPT(int, cudaMalloc, (void** memory, size_t bytes), on_gpu(CALLER, name, memory, bytes))
INTERCEPT(int, ncclAllGather, (const void* from, void* to, size_t count, int type, void* comm, void* stream),
          on_gpu(CALLER, name, from, to, count, type, comm, stream))

#pragma GCC visibility pop
