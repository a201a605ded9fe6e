gridgemm_layer(library SOURCES arguments.cpp context.cpp files.cpp gemm.cpp matrix.cpp session.cpp USES gridgemm_api)
