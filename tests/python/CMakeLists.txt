if(NOT GRIDGEMM_PYTHON)
  gridgemm_test(python COMMAND sh -c "echo GRIDGEMM_PYTHON is off && exit 77")
  return()
endif()

list(JOIN BLAS_LIBRARIES " " blas)
set(package PYTHONPATH=${PROJECT_BINARY_DIR}/python "GRIDGEMM_TEST_BLAS=${blas}")
gridgemm_test(python ENVIRONMENT ${package}
  COMMAND ${pytest} tests/python --ignore tests/python/install_test.py)
# Under mpi4py's runner, a rank whose test fails takes the waiting ones down.
gridgemm_test(python_4_ranks ENVIRONMENT ${package}
  COMMAND ${mpirun} 4 ${Python3_EXECUTABLE} -m mpi4py -m pytest -qx --color=no -p no:cacheprovider
    tests/python/distributed)

# pip builds as this folder was built, and so finds every object in ccache.
set(settings ${CMAKE_CURRENT_BINARY_DIR}/settings.cmake)
set(lines "")
foreach(name GRIDGEMM_WERROR GRIDGEMM_CUDA CMAKE_CUDA_ARCHITECTURES CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS
    CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CUDA_COMPILER CMAKE_CUDA_COMPILER_LAUNCHER CMAKE_PREFIX_PATH
    CUDAToolkit_ROOT HDF5_ROOT NCCL_ROOT BLA_VENDOR)
  if(NOT "${${name}}" STREQUAL "")
    string(APPEND lines "set(${name} [[${${name}}]] CACHE STRING \"\" FORCE)\n")
  endif()
endforeach()
file(WRITE ${settings} "${lines}")
gridgemm_test(python_install SLOW ENVIRONMENT GRIDGEMM_BUILD=${PROJECT_BINARY_DIR} "CMAKE_ARGS=-C${settings}"
  COMMAND ${pytest} tests/python/install_test.py)
