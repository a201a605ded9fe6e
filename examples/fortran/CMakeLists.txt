cmake_minimum_required(VERSION 3.22)
project(gridgemm_example LANGUAGES Fortran)

find_package(gridgemm 0.1 REQUIRED)
find_library(SCALAPACK_LIBRARY NAMES scalapack-openmpi scalapack REQUIRED)
add_executable(multiply multiply.f90)
# The drop-in comes first, so that its pdgemm is the one that the program calls.
target_link_libraries(multiply PRIVATE gridgemm::scalapack ${SCALAPACK_LIBRARY})
