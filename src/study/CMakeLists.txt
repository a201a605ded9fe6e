# gridgemm-study is a script that finds its package by a relative path: in the build tree the sources, and once
# installed a copy. Python is not needed to build it.
include(GNUInstallDirs)

function(gridgemm_study_script folder package_parent)
  configure_file(gridgemm-study.in ${folder}/gridgemm-study @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endfunction()

file(REAL_PATH ${PROJECT_BINARY_DIR} build)
file(RELATIVE_PATH build_to_source ${build} ${CMAKE_CURRENT_SOURCE_DIR})
gridgemm_study_script(${PROJECT_BINARY_DIR} ${build_to_source})

file(RELATIVE_PATH bin_to_data ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/gridgemm)
gridgemm_study_script(${CMAKE_CURRENT_BINARY_DIR} ${bin_to_data})
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/gridgemm-study TYPE BIN COMPONENT runtime)
install(DIRECTORY gridgemm_study DESTINATION ${CMAKE_INSTALL_DATADIR}/gridgemm COMPONENT runtime
  PATTERN __pycache__ EXCLUDE)
