cmake_minimum_required(VERSION 3.22)
project(gridgemm_example LANGUAGES CXX)

find_package(gridgemm 0.1 REQUIRED)
add_executable(multiply multiply.cpp)
target_link_libraries(multiply PRIVATE gridgemm::gridgemm)
