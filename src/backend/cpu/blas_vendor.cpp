// What CBLAS leaves to each vendor: threads and a version. cmake/Blas.cmake says whose calls the BLAS has.
#include "backend/cpu/blas_vendor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace gridgemm::detail {

#if defined(GRIDGEMM_BLAS_OPENBLAS)
extern "C" int openblas_get_num_threads();
extern "C" void openblas_set_num_threads(int);
extern "C" char* openblas_get_config();

constexpr auto set_blas_threads = openblas_set_num_threads;
int blas_threads() { return openblas_get_num_threads(); }
std::string blas_version() { return openblas_get_config(); }

#elif defined(GRIDGEMM_BLAS_MKL)
extern "C" int MKL_Get_Max_Threads();
extern "C" int MKL_Set_Num_Threads_Local(int);
extern "C" void MKL_Get_Version_String(char*, int);

constexpr auto set_blas_threads = MKL_Set_Num_Threads_Local;
int blas_threads() { return MKL_Get_Max_Threads(); }
std::string blas_version() {
  std::array<char, 256> text{};
  MKL_Get_Version_String(text.data(), int(text.size()) - 1);
  const std::string version = text.data();
  return version.substr(0, version.find_last_not_of(' ') + 1);
}

#elif defined(GRIDGEMM_BLAS_BLIS)
extern "C" std::int64_t bli_thread_get_num_threads();
extern "C" void bli_thread_set_num_threads(std::int64_t);
extern "C" const char* bli_info_get_version_str();

constexpr auto set_blas_threads = bli_thread_set_num_threads;
int blas_threads() { return std::max(int(bli_thread_get_num_threads()), 1); }  // -1 means not set
std::string blas_version() { return fmt::format("BLIS {}", bli_info_get_version_str()); }

#elif defined(GRIDGEMM_BLAS_FLEXIBLAS)
extern "C" int flexiblas_get_num_threads();
extern "C" void flexiblas_set_num_threads(int);
extern "C" int flexiblas_current_backend(char*, std::size_t);

constexpr auto set_blas_threads = flexiblas_set_num_threads;
int blas_threads() { return std::max(flexiblas_get_num_threads(), 1); }
std::string blas_version() {
  std::array<char, 256> backend{};
  flexiblas_current_backend(backend.data(), backend.size() - 1);
  return fmt::format("FlexiBLAS over {}", backend.data());
}

#elif defined(GRIDGEMM_BLAS_NVPL)
extern "C" int nvpl_blas_get_max_threads();
extern "C" int nvpl_blas_set_num_threads_local(int);
extern "C" int nvpl_blas_get_version();

constexpr auto set_blas_threads = nvpl_blas_set_num_threads_local;
int blas_threads() { return nvpl_blas_get_max_threads(); }
std::string blas_version() {
  const int version = nvpl_blas_get_version();
  return fmt::format("NVPL BLAS {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

#elif defined(GRIDGEMM_BLAS_OPENMP)  // LibSci and others have no calls of their own
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int);

constexpr auto set_blas_threads = omp_set_num_threads;
int blas_threads() { return omp_get_max_threads(); }
std::string blas_version() { return GRIDGEMM_BLAS_NAME; }

#else
constexpr auto set_blas_threads = [](int /*threads*/) {};
int blas_threads() { return 1; }
std::string blas_version() { return GRIDGEMM_BLAS_NAME; }
#endif

bool blas_adds_whole_sums() {
#ifdef GRIDGEMM_BLAS_OPENBLAS
  return true;
#else
  return false;
#endif
}

void with_blas_threads(int threads, const std::function<void()>& job) {
  const int before = blas_threads();
  if (before != threads) set_blas_threads(threads);
  job();
  if (before != threads) set_blas_threads(before);
}

}  // namespace gridgemm::detail
