gridgemm_layer(batch
  SOURCES fused_walk.cpp inspector.cpp product_walk.cpp run.cpp sharing.cpp source.cpp tiling.cpp walk.cpp
  USES gridgemm_verify)
