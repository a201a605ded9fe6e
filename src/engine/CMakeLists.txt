gridgemm_layer(engine
  SOURCES aliasing.cpp batch.cpp executor.cpp host_array.cpp local_product.cpp matrix.cpp memory.cpp mirror.cpp
    plane_product.cpp redistribute.cpp row_scan.cpp staging.cpp storage.cpp team.cpp timeline.cpp worker.cpp
    guard/coherence.cpp guard/guard.cpp guard/native_error.cpp guard/outlook.cpp guard/sample.cpp guard/scales.cpp
    guard/survey.cpp
  USES gridgemm_plan gridgemm_backend)
