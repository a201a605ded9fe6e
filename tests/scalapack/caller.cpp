// A small ScaLAPACK program, which is also built as an extension for Python to load.
//
//   caller ROUTINE N [gram | traps]
//
// It multiplies matrices of order N on a grid of one row, and each rank prints what it then finds.

#include <dlfcn.h>

#include <array>
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "tests/scalapack/pblas.hpp"

namespace {

bool is_mapped(const std::string& library) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(library) != std::string::npos) return true;
  }
  return false;
}

}  // namespace

extern "C" int call(const char* routine, int n, int gram, int traps) {
  int rank = 0;
  int ranks = 0;
  int context = 0;
  Cblacs_pinfo(&rank, &ranks);
  Cblacs_get(-1, 0, &context);
  Cblacs_gridinit(&context, "Row", 1, ranks);
  const std::array descriptor{1, context, n, n, 64, 64, 0, 0, n};
  const std::vector a(std::size_t(n) * n, 0.1);
  const std::vector b(a.size(), 0.1);
  std::vector c(a.size(), -1.0);
  const int first = 1;
  const double one = 1;
  const double zero = 0;
  const int* d = descriptor.data();
  auto* const gemm =
      std::string(routine) == "pdgemm_" ? pdgemm_ : reinterpret_cast<Pdgemm*>(dlsym(RTLD_DEFAULT, routine));

  std::feclearexcept(FE_ALL_EXCEPT);
  std::feraiseexcept(FE_DIVBYZERO);
  if (traps != 0) {
    std::fesetround(FE_UPWARD);
    feenableexcept(FE_INEXACT | FE_INVALID | FE_OVERFLOW);
  }
  for (int repeat = 0; repeat < 2; ++repeat) {
    gemm("N", "T", &n, &n, &n, &one, a.data(), &first, &first, d, (gram != 0 ? a : b).data(), &first, &first,
         d, &zero, c.data(), &first, &first, d);
  }
  const int flags = std::fetestexcept(FE_ALL_EXCEPT);
  const bool same_modes = traps == 0 || (std::fegetround() == FE_UPWARD && (fegetexcept() & FE_INEXACT) != 0);
  std::fesetenv(FE_DFL_ENV);

  std::printf("entry=%.6f flags=%s modes=%s engine=%d hdf5=%d\n", c[0],
              flags == FE_DIVBYZERO                  ? "same"
              : flags == (FE_DIVBYZERO | FE_INEXACT) ? "inexact"
                                                     : "other",
              same_modes ? "same" : "other", int(is_mapped("libgridgemm_engine")), int(is_mapped("libhdf5")));
  std::fflush(stdout);
  Cblacs_exit(0);
  return 0;
}

int main(int argc, char** argv) {
  const std::string mode = argc > 3 ? argv[3] : "";
  return argc < 3 ? 2 : call(argv[1], std::stoi(argv[2]), int(mode == "gram"), int(mode == "traps"));
}
