set(program_sources commands.cpp main.cpp watchdog/signals.cpp watchdog/watchdog.cpp)
gridgemm_layer(cli EXCEPT ${program_sources}
  USES gridgemm_api gridgemm_bench
  HIDES CLI11::CLI11 tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json)

add_executable(gridgemm ${program_sources})
target_link_libraries(gridgemm PRIVATE gridgemm_cli)
