gridgemm_layer(routines USES gridgemm_check)
