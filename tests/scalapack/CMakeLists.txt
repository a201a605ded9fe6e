if(NOT SCALAPACK_LIBRARY)
  gridgemm_test(dropin COMMAND sh -c "echo ScaLAPACK was not found && exit 77")
  return()
endif()

add_executable(dropin_tests dropin_test.cpp)
target_link_libraries(dropin_tests PRIVATE
  gridgemm_options gridgemm_scalapack ${SCALAPACK_LIBRARY} MPI::MPI_CXX GTest::gtest ${CMAKE_DL_LIBS})
# In a folder of its own, so that no other program takes it for the driver.
add_library(fake_driver SHARED fake_driver.cpp)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake_driver)
add_dependencies(dropin_tests fake_driver)
gridgemm_test(dropin ENVIRONMENT GRIDGEMM_OPTIONS=backend=cpu FAKE_DRIVER=$<TARGET_FILE:fake_driver>
  COMMAND ${mpirun} 8 $<TARGET_FILE:dropin_tests> --gtest_brief=1)

add_library(caller_object OBJECT caller.cpp)
target_link_libraries(caller_object PUBLIC gridgemm_options ${SCALAPACK_LIBRARY} ${CMAKE_DL_LIBS})
add_executable(caller)
add_library(caller_extension MODULE)
foreach(target caller caller_extension)
  target_link_libraries(${target} PRIVATE caller_object)
endforeach()

# foreign_scalapack(NAME DEFINITION...)
function(foreign_scalapack name)
  add_library(${name} MODULE foreign_scalapack.cpp)
  target_compile_definitions(${name} PRIVATE ${ARGN})
endfunction()
foreign_scalapack(scalapack_ilp64 INTEGER=std::int64_t)
foreign_scalapack(scalapack_like_mpich INTEGER=int)
foreign_scalapack(scalapack_like_open_mpi INTEGER=int LIKE_OPEN_MPI)

gridgemm_test(dropin_process ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE} COMMAND ${pytest} tests/scalapack/process_test.py)
gridgemm_test(applications LABEL applications ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE}
  COMMAND ${pytest} tests/scalapack/applications_test.py)
