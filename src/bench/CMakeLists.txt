gridgemm_layer(bench USES gridgemm_driver)
