gridgemm_layer(descriptors EXCEPT pgemm.cpp USES gridgemm_driver HIDES ${CMAKE_DL_LIBS})

# BLACS comes from the program's own ScaLAPACK. Only the entry points are exported.
add_library(gridgemm_scalapack SHARED pgemm.cpp)
add_library(gridgemm::scalapack ALIAS gridgemm_scalapack)
set_target_properties(gridgemm_scalapack PROPERTIES EXPORT_NAME scalapack)
target_link_libraries(gridgemm_scalapack PRIVATE gridgemm_descriptors ${CMAKE_DL_LIBS})
target_link_options(gridgemm_scalapack PRIVATE
  LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
