// The loader would give the engine the program's CBLAS, which may be the slow reference one. And we would set
// the threads, and expect the rounding, of another. So the linker sends our calls here, with --wrap.
// RTLD_DEEPBIND is no way out: it would also hide the program's malloc, and its copies of MPI's variables.

#include <dlfcn.h>

namespace gridgemm::detail::scalapack {

template <class Factor>
using Gemm = void(int, int, int, int, int, int, Factor, const void*, int, const void*, int, Factor, void*,
                  int);

namespace {

/// Among the libraries that the engine needs. A static BLAS is not found there, and is ours anyway.
template <class Function>
Function* own(const char* name, Function* linked) {
  Dl_info engine{};
  dladdr(reinterpret_cast<void*>(own<Function>), &engine);
  void* const found = dlsym(dlopen(engine.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
  return found == nullptr ? linked : reinterpret_cast<Function*>(found);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
#define GRIDGEMM_WRAP(name, Factor)                                                                   \
  extern "C" Gemm<Factor> __real_##name;                                                              \
  extern "C" void __wrap_##name(int order, int op_a, int op_b, int m, int n, int k, Factor alpha,     \
                                const void* a, int lda, const void* b, int ldb, Factor beta, void* c, \
                                int ldc) {                                                            \
    static auto* const gemm = own(#name, __real_##name);                                              \
    gemm(order, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);                            \
  }

GRIDGEMM_WRAP(cblas_sgemm, float)
GRIDGEMM_WRAP(cblas_dgemm, double)
GRIDGEMM_WRAP(cblas_cgemm, const void*)
GRIDGEMM_WRAP(cblas_zgemm, const void*)
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace gridgemm::detail::scalapack
