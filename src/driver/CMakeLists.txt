gridgemm_layer(driver USES gridgemm_routines gridgemm_io HIDES nlohmann_json::nlohmann_json)
if(GRIDGEMM_HAS_CUDA)
  add_dependencies(gridgemm_driver gridgemm_cuda)
  target_link_libraries(gridgemm_driver PRIVATE ${CMAKE_DL_LIBS})
  set_source_files_properties(hardware/backends.cpp PROPERTIES
    COMPILE_DEFINITIONS "GRIDGEMM_HAS_CUDA;GRIDGEMM_CUDA_MODULE=\"$<TARGET_FILE_NAME:gridgemm_cuda>\"")
endif()
