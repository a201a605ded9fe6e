gridgemm_layer(layout SOURCES axis.cpp distribution.cpp links.cpp mistakes.cpp overlap.cpp placement.cpp USES gridgemm_core)
