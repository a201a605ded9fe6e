gridgemm_layer(core)
target_compile_definitions(gridgemm_core PRIVATE GRIDGEMM_VERSION="${PROJECT_VERSION}")
