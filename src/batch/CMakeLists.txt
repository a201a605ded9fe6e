gridgemm_layer(batch
  SOURCES fused_walk.cpp product_walk.cpp run.cpp sharing.cpp source.cpp sum_walk.cpp tiling.cpp walk.cpp
    walk_check.cpp
  USES gridgemm_verify)
