gridgemm_layer(files USES gridgemm_driver HIDES nlohmann_json::nlohmann_json)
