gridgemm_layer(api
  SOURCES backends.cpp batch_benchmark.cpp batches.cpp benchmark.cpp binding.cpp broadcast.cpp calibration.cpp
    checkpoint.cpp contest.cpp context.cpp file_inputs.cpp file_jobs.cpp file_multiplier.cpp file_passes.cpp
    gram.cpp in_memory.cpp job.cpp journal.cpp lanes.cpp link_trials.cpp multiplier.cpp orientation.cpp pace.cpp passes.cpp row_masks.cpp
    compressed.cpp tally.cpp values.cpp wrapping.cpp
  USES gridgemm_batch gridgemm_io
  HIDES nlohmann_json::nlohmann_json)
if(GRIDGEMM_HAS_CUDA)
  add_dependencies(gridgemm_api gridgemm_cuda)
  target_link_libraries(gridgemm_api PRIVATE ${CMAKE_DL_LIBS})
  set_source_files_properties(backends.cpp PROPERTIES
    COMPILE_DEFINITIONS "GRIDGEMM_HAS_CUDA;GRIDGEMM_CUDA_MODULE=\"$<TARGET_FILE_NAME:gridgemm_cuda>\"")
endif()
