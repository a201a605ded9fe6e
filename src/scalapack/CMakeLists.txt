# entry/entry.hpp says why there are three libraries. Each takes from the layers only what it calls.
gridgemm_layer(descriptors EXCEPT entry/entry.cpp entry/lookup.cpp dispatch/dispatch.cpp engine/engine.cpp
  engine/own_blas.cpp USES gridgemm_driver HIDES ${CMAKE_DL_LIBS})

foreach(part dispatch engine)
  add_library(gridgemm_${part} MODULE ${part}/${part}.cpp)
  target_link_libraries(gridgemm_${part} PRIVATE gridgemm_descriptors ${CMAKE_DL_LIBS})
  target_link_options(gridgemm_${part} PRIVATE
    LINKER:--as-needed LINKER:--no-undefined LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/modules.map)
  # The names have the version, as all three must come from one build.
  set_target_properties(gridgemm_${part} PROPERTIES OUTPUT_NAME gridgemm_${part}-${PROJECT_VERSION})
endforeach()
target_sources(gridgemm_engine PRIVATE engine/own_blas.cpp)
target_link_options(gridgemm_engine PRIVATE LINKER:--wrap=cblas_sgemm,--wrap=cblas_dgemm,--wrap=cblas_cgemm,--wrap=cblas_zgemm)
set(gridgemm_dropin_modules gridgemm_dispatch gridgemm_engine PARENT_SCOPE)
target_compile_definitions(gridgemm_dispatch PRIVATE GRIDGEMM_ENGINE_MODULE="$<TARGET_FILE_NAME:gridgemm_engine>")

add_library(gridgemm_scalapack SHARED entry/entry.cpp entry/lookup.cpp)
add_library(gridgemm::scalapack ALIAS gridgemm_scalapack)
add_dependencies(gridgemm_scalapack gridgemm_dispatch gridgemm_engine)
set_target_properties(gridgemm_scalapack PROPERTIES EXPORT_NAME scalapack)
target_compile_definitions(gridgemm_scalapack PRIVATE GRIDGEMM_DISPATCH_MODULE="$<TARGET_FILE_NAME:gridgemm_dispatch>")
target_compile_options(gridgemm_scalapack PRIVATE -fno-exceptions)
target_link_libraries(gridgemm_scalapack PRIVATE gridgemm_options Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(gridgemm_scalapack PRIVATE
  LINKER:--as-needed LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/entry/exports.map)
