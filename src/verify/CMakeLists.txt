gridgemm_layer(verify SOURCES check.cpp generate.cpp screen.cpp USES gridgemm_engine)
