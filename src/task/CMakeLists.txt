gridgemm_layer(task USES gridgemm_layout)
