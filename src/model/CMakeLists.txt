gridgemm_layer(model USES gridgemm_layout)
