gridgemm_layer(verify SOURCES check.cpp fingerprint.cpp generate.cpp screen.cpp USES gridgemm_engine)
