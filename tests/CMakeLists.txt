add_compile_options($<$<CONFIG:Release>:-O1>)  # the time is in the libraries, and this compiles sooner

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE gridgemm_cli GTest::gtest_main)

file(GLOB_RECURSE mpi_sources CONFIGURE_DEPENDS mpi/*.cpp)
add_executable(mpi_tests ${mpi_sources})
target_link_libraries(mpi_tests PRIVATE gridgemm_descriptors gridgemm_api gridgemm_bench GTest::gmock HDF5::HDF5)

# Off by default, as clang's tools cannot read g++'s precompiled header, and ccache skips the files that use one.
option(GRIDGEMM_PRECOMPILE "Precompile GoogleTest's header, which shortens a first build" OFF)
if(GRIDGEMM_PRECOMPILE)
  target_precompile_headers(unit_tests PRIVATE <gtest/gtest.h>)
  target_precompile_headers(mpi_tests PRIVATE <gtest/gtest.h>)
endif()

add_library(beegfs MODULE faults/beegfs.cpp)
target_link_libraries(beegfs PRIVATE gridgemm_options ${CMAKE_DL_LIBS})
if(GRIDGEMM_HAS_CUDA)
  # It needs the libraries' headers, but must not load them.
  add_library(distinct_gpus MODULE faults/distinct_gpus.cpp)
  target_include_directories(distinct_gpus SYSTEM PRIVATE
    ${CUDAToolkit_INCLUDE_DIRS} $<TARGET_PROPERTY:NCCL::nccl,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(distinct_gpus PRIVATE gridgemm_options ${CMAKE_DL_LIBS})
endif()
add_library(inject MODULE faults/inject.cpp)
target_link_libraries(inject PRIVATE gridgemm_options MPI::MPI_CXX ${CMAKE_DL_LIBS})
add_library(meter MODULE faults/meter.cpp)
target_link_libraries(meter PRIVATE gridgemm_options ${CMAKE_DL_LIBS})
add_library(no_locks MODULE faults/no_locks.cpp)
target_link_libraries(no_locks PRIVATE gridgemm_options ${CMAKE_DL_LIBS})

# Many ranks on few cores, also as root, and nothing on the network.
set(test_environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1
  OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
  MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=20
  HYDRA_IFACE=lo UCX_TLS=self,sm FI_PROVIDER=tcp FI_TCP_IFACE=lo
  GRIDGEMM=$<TARGET_FILE:gridgemm>)
# Each process would load hwloc's plug-ins, and let OpenBLAS's idle threads spin.
list(APPEND test_environment HWLOC_PLUGINS_PATH=/nonexistent OPENBLAS_THREAD_TIMEOUT=4)

# gridgemm_test(NAME [SLOW] [LABEL label] [ENVIRONMENT name=value...] COMMAND word...). Exit status 77 means skipped.
# Tests run side by side, and the SLOW ones start first.
function(gridgemm_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SLOW" "LABEL" "ENVIRONMENT;COMMAND")
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/with-tmpdir ${arg_COMMAND}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 900 SKIP_RETURN_CODE 77 LABELS "${arg_LABEL}" ENVIRONMENT "${test_environment};${arg_ENVIRONMENT}")
  if(arg_SLOW)
    set_tests_properties(${name} PROPERTIES COST 1000)
  endif()
endfunction()

set(mpirun ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
set(pytest ${Python3_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider)

gridgemm_test(unit COMMAND $<TARGET_FILE:unit_tests>)
gridgemm_test(layering COMMAND ${Python3_EXECUTABLE} tests/layering_test.py)
gridgemm_test(1_rank COMMAND ${mpirun} 1 $<TARGET_FILE:mpi_tests>)
gridgemm_test(3_ranks COMMAND ${mpirun} 3 $<TARGET_FILE:mpi_tests> --gtest_filter=ResiduesTest.GivesTheSame*)
gridgemm_test(6_ranks SLOW COMMAND ${mpirun} 6 $<TARGET_FILE:mpi_tests>)
gridgemm_test(2_ranks_of_2_workers ENVIRONMENT GRIDGEMM_TEST_DEVICES=0,0
  COMMAND ${mpirun} 2 $<TARGET_FILE:mpi_tests> --label=gpu)
gridgemm_test(ranks_of_1_and_3_workers
  COMMAND ${mpirun} 1 $<TARGET_FILE:mpi_tests> --label=gpu :
    ${MPIEXEC_NUMPROC_FLAG} 1 env GRIDGEMM_TEST_DEVICES=0,0,0 $<TARGET_FILE:mpi_tests> --label=gpu)
gridgemm_test(3_ranks_of_4_workers ENVIRONMENT GRIDGEMM_TEST_DEVICES=0,0,0,0
  COMMAND ${mpirun} 3 $<TARGET_FILE:mpi_tests> --gtest_filter=RedistributeTest.*:ProductTest.AnyPlan*)
gridgemm_test(gpu LABEL gpu ENVIRONMENT GRIDGEMM_TEST_BACKEND=cuda
  COMMAND ${mpirun} 2 $<TARGET_FILE:mpi_tests> --label=gpu)
file(GLOB program_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/program program/*_test.py)
list(REMOVE_ITEM program_tests large_test.py)
if(NOT GRIDGEMM_OPEN_MPI)
  list(REMOVE_ITEM program_tests pblas_test.py)
  gridgemm_test(program_pblas COMMAND sh -c "echo the PBLAS testers need Open MPI && exit 77")
endif()
foreach(file IN LISTS program_tests)
  string(REPLACE _test.py "" topic ${file})
  gridgemm_test(program_${topic} COMMAND ${pytest} tests/program/${file})
endforeach()
gridgemm_test(cluster SLOW COMMAND ${pytest} tests/cluster)
gridgemm_test(large LABEL large COMMAND ${pytest} -m large tests/program)
add_subdirectory(python)
add_subdirectory(scalapack)

foreach(part products errors threads)
  add_executable(c_${part}_tests c/${part}_test.c)
  target_link_libraries(c_${part}_tests PRIVATE gridgemm::gridgemm Threads::Threads)
  target_compile_options(c_${part}_tests PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${GRIDGEMM_WERROR}>:-Werror>)
  # Linked as C++, to get the runtime of a sanitizer that the library was compiled with.
  set_target_properties(c_${part}_tests PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
endforeach()
target_compile_definitions(c_errors_tests PRIVATE EXPECTED_VERSION="${PROJECT_VERSION}")
gridgemm_test(c_products COMMAND ${mpirun} 3 $<TARGET_FILE:c_products_tests> ${CMAKE_CURRENT_BINARY_DIR}/c_products.h5)
gridgemm_test(c_errors COMMAND ${mpirun} 2 $<TARGET_FILE:c_errors_tests>)
gridgemm_test(c_threads COMMAND ${mpirun} 1 $<TARGET_FILE:c_threads_tests> ${CMAKE_CURRENT_BINARY_DIR}/c_threads)
gridgemm_test(configure COMMAND ${pytest} tests/packaging/configure_test.py)
gridgemm_test(install SLOW COMMAND ${pytest} tests/packaging/install_test.py)
