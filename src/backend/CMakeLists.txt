gridgemm_layer(backend
  SOURCES device.cpp partial_sums.cpp transport.cpp cpu/blas_job.cpp cpu/blas_vendor.cpp cpu/check_steps.cpp cpu/compute_thread.cpp
    cpu/cpu_device.cpp cpu/cpu_pages.cpp cpu/cpu_residues.cpp cpu/loops.cpp cpu/mapped_memory.cpp cpu/triangle_loops.cpp
    mpi/ipc_leftovers.cpp mpi/ipc_transport.cpp mpi/mpi_transport.cpp mpi/ring.cpp
  USES gridgemm_platform gridgemm_layout gridgemm_elements
  HIDES gridgemm_blas Threads::Threads)

set_source_files_properties(cpu/blas_vendor.cpp PROPERTIES COMPILE_DEFINITIONS "${gridgemm_blas_definitions}")
set_source_files_properties(cpu/check_steps.cpp PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-math-errno;-fno-tree-slp-vectorize")

if(GRIDGEMM_HAS_CUDA)
  add_library(gridgemm_cuda MODULE
    cuda/cuda_device.cpp cuda/cuda_ipc.cpp cuda/cuda_pages.cpp cuda/cuda_residues.cpp cuda/gemm.cpp
    cuda/matmul.cpp cuda/module.cpp cuda/status.cpp nccl/nccl_transport.cpp)
  target_link_libraries(gridgemm_cuda PRIVATE gridgemm_backend gridgemm_kernels CUDA::cudart CUDA::cublas CUDA::cublasLt NCCL::nccl ${CMAKE_DL_LIBS})
  target_link_options(gridgemm_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
  # If a caller has loaded an older library that lacks a function, the module fails to load, and not the process later.
  target_link_options(gridgemm_cuda PRIVATE LINKER:-z,now)
  # The name has the version, as the module and the program must come from one build.
  set_target_properties(gridgemm_cuda PROPERTIES
    OUTPUT_NAME gridgemm_cuda-${PROJECT_VERSION} CXX_VISIBILITY_PRESET hidden)
endif()
