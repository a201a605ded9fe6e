gridgemm_layer(app
  SOURCES command_line.cpp config.cpp forecast.cpp info.cpp launch.cpp ls.cpp machine_file.cpp options.cpp progress.cpp
    report.cpp settings.cpp summary.cpp text_file.cpp trace.cpp vigil.cpp
  USES gridgemm_library
  HIDES CLI11::CLI11 tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json)

add_executable(gridgemm commands.cpp ending.cpp main.cpp watchdog.cpp)
target_link_libraries(gridgemm PRIVATE gridgemm_app)
