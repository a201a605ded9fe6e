# The time is in the libraries and the kernels, and this compiles sooner.
add_compile_options($<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>)

if(SCALAPACK_LIBRARY)
  add_library(time_pdgemm OBJECT bench_scalapack.cpp)
  target_link_libraries(time_pdgemm PUBLIC gridgemm_backend CLI11::CLI11 nlohmann_json::nlohmann_json)
  # Our BLAS comes first, so that the others call the same dgemm as we do.
  add_executable(bench_scalapack)
  target_link_libraries(bench_scalapack PRIVATE time_pdgemm gridgemm_blas ${SCALAPACK_LIBRARY})
  find_library(COSMA_PXGEMM_LIBRARY cosma_pxgemm)
  if(COSMA_PXGEMM_LIBRARY)
    add_executable(bench_cosma)
    target_link_libraries(bench_cosma PRIVATE time_pdgemm gridgemm_blas ${COSMA_PXGEMM_LIBRARY} ${SCALAPACK_LIBRARY})
  endif()
else()
  message(STATUS "ScaLAPACK was not found, so bench_scalapack is left out")
endif()

if(GRIDGEMM_HAS_CUDA)
  add_executable(bench_cublasxt bench_cublasxt.cpp)
  target_link_libraries(bench_cublasxt PRIVATE gridgemm_driver CUDA::cublas CLI11::CLI11 nlohmann_json::nlohmann_json)
  add_executable(bench_library bench_library.cpp)
  target_link_libraries(bench_library PRIVATE
    gridgemm_api CUDA::cublas CUDA::cudart CLI11::CLI11 nlohmann_json::nlohmann_json)
  add_executable(bench_batches bench_batches.cpp batch_kernels.cu)
  target_link_libraries(bench_batches PRIVATE
    gridgemm_api gridgemm_kernels CUDA::cublas CUDA::cudart CLI11::CLI11 nlohmann_json::nlohmann_json)
endif()

# The wheel has no libcublasmp.so without a version.
find_library(CUBLASMP_LIBRARY NAMES cublasmp libcublasmp.so.0 HINTS ${CUBLASMP_ROOT} PATH_SUFFIXES lib)
find_path(CUBLASMP_INCLUDE_DIR cublasmp.h HINTS ${CUBLASMP_ROOT} PATH_SUFFIXES include)
if(GRIDGEMM_HAS_CUDA AND CUBLASMP_LIBRARY AND CUBLASMP_INCLUDE_DIR)
  add_executable(bench_cublasmp bench_cublasmp.cpp)
  target_include_directories(bench_cublasmp SYSTEM PRIVATE ${CUBLASMP_INCLUDE_DIR})
  target_link_libraries(bench_cublasmp PRIVATE
    gridgemm_api ${CUBLASMP_LIBRARY} NCCL::nccl CUDA::cudart CLI11::CLI11 nlohmann_json::nlohmann_json)
  # cuBLASMp needs the driver and a recent NCCL, which the machine that only builds may lack.
  target_link_options(bench_cublasmp PRIVATE LINKER:--allow-shlib-undefined)
else()
  message(STATUS "cuBLASMp was not found, or CUDA is off, so bench_cublasmp is left out")
endif()
