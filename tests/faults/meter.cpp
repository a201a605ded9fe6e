// Preloaded into the program, this measures its work. As each process ends, it says on standard error
// "meter MULTIPLICATIONS BYTES CHUNKS": those that it asked of cblas_dgemm, those that it read from any file,
// and those that HDF5 inflated.

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <string>

namespace {

std::atomic<long long> multiplications;
std::atomic<long long> chunks;

[[gnu::destructor]] void report() {
  std::string rchar;
  long long bytes = -1;
  std::ifstream("/proc/self/io") >> rchar >> bytes;
  std::fprintf(stderr, "meter %lld %lld %lld\n", multiplications.load(), bytes, chunks.load());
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

// NOLINTNEXTLINE(readability-identifier-naming): zlib's name
extern "C" [[gnu::visibility("default")]] int inflateEnd(void* stream) {
  ++chunks;
  // HDF5 may have been loaded as a module's dependency, where RTLD_NEXT does not look.
  static void* const zlib = dlopen("libz.so.1", RTLD_LAZY);
  return reinterpret_cast<decltype(&inflateEnd)>(dlsym(zlib, "inflateEnd"))(stream);
}
