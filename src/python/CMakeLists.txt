# pip keeps nanobind in a folder of a new name for each build, which would defeat ccache. A copy stays in one place.
cmake_path(GET nanobind_cmake PARENT_PATH nanobind_root)
file(COPY ${nanobind_root}/ DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/nanobind)
include(${CMAKE_CURRENT_BINARY_DIR}/nanobind/cmake/nanobind-config.cmake)

set(package ${PROJECT_BINARY_DIR}/python/gridgemm)
nanobind_add_module(gridgemm_python NB_DOMAIN gridgemm NB_SUPPRESS_WARNINGS core.cpp)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # not ours to lint
target_link_libraries(gridgemm_python PRIVATE gridgemm_api)
target_link_options(gridgemm_python PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
# The run path leads to the CUDA module.
set_target_properties(gridgemm_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_RPATH $ORIGIN/../..)

if(NOT SKBUILD)
  # Links, so that an edit needs no build.
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/gridgemm gridgemm/*.*)
  file(MAKE_DIRECTORY ${package})
  foreach(name IN LISTS sources)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gridgemm/${name} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
