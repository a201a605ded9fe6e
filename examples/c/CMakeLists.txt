cmake_minimum_required(VERSION 3.22)
project(gridgemm_example LANGUAGES C)

find_package(gridgemm 0.1 REQUIRED)
add_executable(multiply multiply.c)
target_link_libraries(multiply PRIVATE gridgemm::gridgemm)
