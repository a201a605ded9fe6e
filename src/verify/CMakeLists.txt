gridgemm_layer(verify SOURCES check.cpp device_site.cpp drift.cpp fingerprint.cpp freivalds.cpp generate.cpp recompute.cpp
  tolerance.cpp totals.cpp vectors.cpp USES gridgemm_engine)
