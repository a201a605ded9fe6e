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
  void* const* x = call.arguments;
  constexpr std::size_t length = 1;  // of each letter, in case the routine is written in Fortran
  const auto invoke = [&](auto... all) { reinterpret_cast<void (*)(decltype(all)...)>(next)(all...); };
  std::fesetenv(call.environment);
  invoke(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11], x[12], x[13], x[14], x[15],
         x[16], x[17], x[18], length, length);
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

#define GRIDGEMM_ENTRY(entry, pblas, insists)                                                              \
  extern "C" void entry(void* op_a, void* op_b, void* m, void* n, void* k, void* alpha, void* a, void* ia, \
                        void* ja, void* desc_a, void* b, void* ib, void* jb, void* desc_b, void* beta,     \
                        void* c, void* ic, void* jc, void* desc_c) {                                       \
    static constexpr Routine routine{#entry, #pblas "_", insists};                                         \
    enter({&routine,                                                                                       \
           __builtin_return_address(0),                                                                    \
           {op_a, op_b, m, n, k, alpha, a, ia, ja, desc_a, b, ib, jb, desc_b, beta, c, ic, jc, desc_c},    \
           nullptr});                                                                                      \
  }

// PBLAS's name; ours; and COSMA's, which CP2K calls if it was built with COSMA.
#define GRIDGEMM_PRECISION(name, capitals)       \
  GRIDGEMM_ENTRY(name##_, name, false)           \
  GRIDGEMM_ENTRY(gridgemm_##name, name, true)    \
  GRIDGEMM_ENTRY(gridgemm_##name##_, name, true) \
  GRIDGEMM_ENTRY(cosma_##name, name, false)      \
  GRIDGEMM_ENTRY(cosma_##name##_, name, false)   \
  GRIDGEMM_ENTRY(COSMA_##capitals, name, false)  \
  GRIDGEMM_ENTRY(COSMA_##capitals##_, name, false)

GRIDGEMM_PRECISION(psgemm, PSGEMM)
GRIDGEMM_PRECISION(pdgemm, PDGEMM)
GRIDGEMM_PRECISION(pcgemm, PCGEMM)
GRIDGEMM_PRECISION(pzgemm, PZGEMM)

}  // namespace gridgemm::detail::scalapack
