gridgemm_layer(check USES gridgemm_runtime)
