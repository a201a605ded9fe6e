// The names that the drop-in exports. Nothing in this folder may need the C++ library: ours would take the
// place of a newer one that the program brings.

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "scalapack/entry/lookup.hpp"

namespace gridgemm::detail::scalapack {
namespace {

std::timespec began;
pid_t process;  // a child that is forked off has no summary of its own

/// Null if it does not load, and then dlerror() says why.
const Dispatcher* load_dispatcher() {
  void* const module = dlopen(GRIDGEMM_DISPATCH_MODULE, RTLD_NOW | RTLD_LOCAL);
  return static_cast<const Dispatcher*>(module == nullptr ? nullptr : dlsym(module, "gridgemm_dispatcher"));
}

/// The same, once for all calls.
const Dispatcher* dispatcher() {
  static const Dispatcher* loaded;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    loaded = load_dispatcher();
    if (loaded == nullptr)  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc's is
      std::fprintf(stderr, "gridgemm: passing every call on, as a part of it does not load: %s\n", dlerror());
  });
  return loaded;
}

void pass_on(void* next, const RawCall& call) {
  if (next == nullptr) {
    std::fprintf(stderr, "gridgemm: there is no other %s to pass a call on to\n", call.routine->pblas_name);
    std::_Exit(1);
  }
  constexpr std::size_t length = 1;  // of each letter, after the arguments, in case the routine is in Fortran
  const auto x = [&](std::size_t at) {
    return at < call.routine->arguments ? reinterpret_cast<std::size_t>(call.arguments[at]) : length;
  };
  const auto invoke = [&](auto... all) { reinterpret_cast<void (*)(decltype(all)...)>(next)(all...); };
  std::fesetenv(call.environment);
  invoke(x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7), x(8), x(9), x(10), x(11), x(12), x(13), x(14), x(15),
         x(16), x(17), x(18), length, length);
  std::fegetenv(call.environment);
  std::fesetenv(FE_DFL_ENV);
}

constexpr Services services{find, find_next, pass_on};

/// We raise flags, and need subnormals and rounding to nearest. A program may trap on the first, or have
/// turned the others off. Threads that we start inherit these modes.
template <class Work>
void in_default_environment(const Work& work) {
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  work(&callers);
  std::fesetenv(&callers);
}

void enter(RawCall call) {
  in_default_environment([&](std::fenv_t* callers) {
    call.environment = callers;
    const Dispatcher* const loaded = dispatcher();
    loaded != nullptr ? loaded->dispatch(call, services) : pass_on(find_next(call), call);
  });
}

[[gnu::constructor]] void start() {
  clock_gettime(CLOCK_MONOTONIC, &began);
  process = getpid();
}

[[gnu::destructor]] void finish() {
  const char* options = std::getenv("GRIDGEMM_OPTIONS");  // NOLINT(concurrency-mt-unsafe)
  if (options == nullptr || strcasestr(options, "summary") == nullptr || getpid() != process) return;
  in_default_environment([](std::fenv_t* /*callers*/) {
    if (const Dispatcher* const loaded = load_dispatcher()) loaded->finish(began);
  });
}

}  // namespace

// The arguments of routines that have so many, each with the prefix T.
#define GRIDGEMM_14(T) T x1, T x2, T x3, T x4, T x5, T x6, T x7, T x8, T x9, T x10, T x11, T x12, T x13, T x14
#define GRIDGEMM_15(T) GRIDGEMM_14(T), T x15
#define GRIDGEMM_18(T) GRIDGEMM_15(T), T x16, T x17, T x18
#define GRIDGEMM_19(T) GRIDGEMM_18(T), T x19

#define GRIDGEMM_ENTRY(entry, pblas, count, insists)                               \
  extern "C" void entry(GRIDGEMM_##count(void*)) {                                 \
    static constexpr Routine routine{#entry, #pblas "_", count, insists};          \
    enter({&routine, __builtin_return_address(0), {GRIDGEMM_##count()}, nullptr}); \
  }

// PBLAS's name, and ours.
#define GRIDGEMM_ROUTINE(name, count)                \
  GRIDGEMM_ENTRY(name##_, name, count, false)        \
  GRIDGEMM_ENTRY(gridgemm_##name, name, count, true) \
  GRIDGEMM_ENTRY(gridgemm_##name##_, name, count, true)

// GEMM also has COSMA's names, which CP2K calls if it was built with COSMA.
#define GRIDGEMM_PRECISION(p, capitals)                       \
  GRIDGEMM_ROUTINE(p##gemm, 19)                               \
  GRIDGEMM_ENTRY(cosma_##p##gemm, p##gemm, 19, false)         \
  GRIDGEMM_ENTRY(cosma_##p##gemm_, p##gemm, 19, false)        \
  GRIDGEMM_ENTRY(COSMA_##capitals##GEMM, p##gemm, 19, false)  \
  GRIDGEMM_ENTRY(COSMA_##capitals##GEMM_, p##gemm, 19, false) \
  GRIDGEMM_ROUTINE(p##syrk, 14)                               \
  GRIDGEMM_ROUTINE(p##syr2k, 18)                              \
  GRIDGEMM_ROUTINE(p##symm, 18)                               \
  GRIDGEMM_ROUTINE(p##trmm, 15)                               \
  GRIDGEMM_ROUTINE(p##trsm, 15)

#define GRIDGEMM_HERMITIAN(p)    \
  GRIDGEMM_ROUTINE(p##herk, 14)  \
  GRIDGEMM_ROUTINE(p##her2k, 18) \
  GRIDGEMM_ROUTINE(p##hemm, 18)

GRIDGEMM_PRECISION(ps, PS)
GRIDGEMM_PRECISION(pd, PD)
GRIDGEMM_PRECISION(pc, PC)
GRIDGEMM_PRECISION(pz, PZ)
GRIDGEMM_HERMITIAN(pc)
GRIDGEMM_HERMITIAN(pz)

}  // namespace gridgemm::detail::scalapack
