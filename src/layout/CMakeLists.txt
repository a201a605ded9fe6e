gridgemm_layer(layout USES gridgemm_core)
