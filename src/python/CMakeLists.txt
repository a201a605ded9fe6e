if(Python3_EXECUTABLE AND NOT SKBUILD)
  set(Python_EXECUTABLE ${Python3_EXECUTABLE})  # the one that runs the tests
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# pip keeps nanobind in a folder of a new name for each build, which would defeat ccache. A copy stays in one place.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_cmake OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET nanobind_cmake PARENT_PATH nanobind_root)
file(COPY ${nanobind_root}/ DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/nanobind)
include(${CMAKE_CURRENT_BINARY_DIR}/nanobind/cmake/nanobind-config.cmake)

set(package ${PROJECT_BINARY_DIR}/python/gridgemm)
nanobind_add_module(gridgemm_python NB_DOMAIN gridgemm NB_SUPPRESS_WARNINGS core.cpp)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # not ours to lint
target_link_libraries(gridgemm_python PRIVATE gridgemm_api)
target_link_options(gridgemm_python PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
# The run paths lead to the CUDA module.
set_target_properties(gridgemm_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_RPATH $ORIGIN/../.. INSTALL_RPATH $ORIGIN)

if(SKBUILD)
  install(TARGETS gridgemm_python LIBRARY DESTINATION gridgemm)
  if(GRIDGEMM_HAS_CUDA)
    install(TARGETS gridgemm_cuda LIBRARY DESTINATION gridgemm)
  endif()
else()
  # Links, so that an edit needs no build.
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/gridgemm gridgemm/*.*)
  file(MAKE_DIRECTORY ${package})
  foreach(name IN LISTS sources)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gridgemm/${name} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
