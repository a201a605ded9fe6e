// Preloaded into the program, this measures its work. As each process ends, it says on standard error
// "meter MULTIPLICATIONS BYTES": those that it asked of cblas_dgemm, and those that it read from any file.

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <string>

namespace {

std::atomic<long long> multiplications;

[[gnu::destructor]] void report() {
  std::string rchar;
  long long bytes = -1;
  std::ifstream("/proc/self/io") >> rchar >> bytes;
  std::fprintf(stderr, "meter %lld %lld\n", multiplications.load(), bytes);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void cblas_dgemm(int order, int op_a, int op_b, int m, int n, int k,
                                                           double alpha, const double* a, int lda,
                                                           const double* b, int ldb, double beta, double* c,
                                                           int ldc) {
  multiplications += 1LL * m * n * k;
  reinterpret_cast<decltype(&cblas_dgemm)>(dlsym(RTLD_NEXT, "cblas_dgemm"))(order, op_a, op_b, m, n, k, alpha,
                                                                            a, lda, b, ldb, beta, c, ldc);
}
