gridgemm_layer(engine
  SOURCES aliasing.cpp batch.cpp executor.cpp guard.cpp host_array.cpp local_product.cpp matrix.cpp memory.cpp mirror.cpp redistribute.cpp
    residue_product.cpp row_scan.cpp staging.cpp storage.cpp survey.cpp team.cpp timeline.cpp worker.cpp
  USES gridgemm_plan gridgemm_backend)
