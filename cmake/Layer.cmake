# What every target of ours is compiled with.
add_library(gridgemm_options INTERFACE)
target_include_directories(gridgemm_options INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/include ${PROJECT_SOURCE_DIR})
target_link_libraries(gridgemm_options INTERFACE fmt::fmt)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_definitions(gridgemm_options INTERFACE FMT_DEPRECATED_HEAVY_CORE)  # keeps fmt::format in fmt/core.h
endif()
# The CPU and the GPU share their per-element arithmetic, and give the same bits only without contraction.
target_compile_options(gridgemm_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-ffp-contract=off>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${GRIDGEMM_WERROR}>>:-Werror>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--fmad=false>")

# gridgemm_layer(NAME [SOURCES file...] [EXCEPT file...] [USES target...] [HIDES target...])
# One folder's static library, gridgemm_NAME: by default of all the C++ files in and below the folder.
# Its headers show what it USES but not what it HIDES.
function(gridgemm_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;EXCEPT;USES;HIDES")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
    list(REMOVE_ITEM arg_SOURCES "" ${arg_EXCEPT})
  endif()
  add_library(gridgemm_${name} STATIC ${arg_SOURCES})
  target_link_libraries(gridgemm_${name} PUBLIC gridgemm_options ${arg_USES} PRIVATE ${arg_HIDES})
endfunction()
