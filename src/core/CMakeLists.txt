gridgemm_layer(core SOURCES cores.cpp scalar.cpp text.cpp)
target_compile_definitions(gridgemm_core PRIVATE GRIDGEMM_VERSION="${PROJECT_VERSION}")
