gridgemm_layer(elements SOURCES residue/moduli.cpp USES gridgemm_core)

if(GRIDGEMM_HAS_CUDA)
  # Its instructions exist on compute capability 9.0 alone, and it is launched nowhere else.
  gridgemm_layer(hopper SOURCES residue/hopper_gemm.cu USES gridgemm_elements CUDA::cudart)
  set_target_properties(gridgemm_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
  # ccache takes the short form, -gencode, for a debugging option, and then shares nothing between folders.
  target_compile_options(gridgemm_hopper PRIVATE --generate-code=arch=compute_90a,code=sm_90a)

  gridgemm_layer(kernels SOURCES batch/fused_squares.cu batch/pages.cu check/steps.cu copy/copy.cu random/random.cu scan/row_scan.cu
    residue/rebuild.cu residue/split.cu triangle/triangle.cu USES gridgemm_hopper)
endif()
