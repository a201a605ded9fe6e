set(program_sources commands.cpp main.cpp watchdog/signals.cpp watchdog/watchdog.cpp)
gridgemm_layer(cli EXCEPT ${program_sources}
  USES gridgemm_api gridgemm_bench
  HIDES CLI11::CLI11 tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json)

# The program carries the shipped machine files, for --machine NAME.
file(GLOB machine_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/machines/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${machine_files})
set(machines "")
foreach(path IN LISTS machine_files)
  cmake_path(GET path STEM LAST_ONLY name)
  file(READ ${path} text)
  string(APPEND machines "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/shipped_machines.inc CONTENT "@machines@" @ONLY)
set_source_files_properties(options/shipped_machines.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_executable(gridgemm ${program_sources})
target_link_libraries(gridgemm PRIVATE gridgemm_cli)
