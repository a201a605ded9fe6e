gridgemm_layer(api EXCEPT c_api.cpp USES gridgemm_files)

# libgridgemm.so. It takes the layer's objects, as the linker would leave out what the C interface does not call.
add_library(gridgemm_shared SHARED c_api.cpp $<TARGET_OBJECTS:gridgemm_api>)
add_library(gridgemm::gridgemm ALIAS gridgemm_shared)
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
configure_file(exports.map.in ${exports} @ONLY)
target_include_directories(gridgemm_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/include>)
target_link_libraries(gridgemm_shared PRIVATE gridgemm_api INTERFACE $<BUILD_INTERFACE:MPI::MPI_CXX>)
target_link_options(gridgemm_shared PRIVATE LINKER:--as-needed LINKER:--no-undefined LINKER:--version-script=${exports})
set_target_properties(gridgemm_shared PROPERTIES
  OUTPUT_NAME gridgemm EXPORT_NAME gridgemm VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
