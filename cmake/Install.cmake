# What `cmake --install` and CPack deliver. No installed file names the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(libraries gridgemm_shared gridgemm_scalapack)
set(modules ${gridgemm_dropin_modules})
if(GRIDGEMM_HAS_CUDA)
  list(APPEND modules gridgemm_cuda)
endif()

# dlopen finds the modules through $ORIGIN, and each file finds MPI, CUDA and the rest where it was linked
# to them. The build tree has the same rpath: to leave room for another, CMake would pad it with empty entries,
# which mean the current folder.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(gridgemm ${libraries} ${modules} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
set_property(TARGET gridgemm ${libraries} ${gridgemm_dropin_modules} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
set_property(TARGET gridgemm APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})

install(TARGETS gridgemm ${modules} COMPONENT runtime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
install(TARGETS ${libraries} EXPORT gridgemm
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/gridgemm COMPONENT runtime)
install(DIRECTORY jobs DESTINATION ${CMAKE_INSTALL_DATADIR}/gridgemm COMPONENT runtime PATTERN gridgemm-* EXCLUDE)
# The batch scripts find these on PATH, so they lie beside the program, also in the build tree.
foreach(launcher gridgemm-slurm gridgemm-local)
  install(PROGRAMS jobs/${launcher} TYPE BIN COMPONENT runtime)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/jobs/${launcher} ${PROJECT_BINARY_DIR}/${launcher} SYMBOLIC)
endforeach()
install(DIRECTORY src/include/gridgemm TYPE INCLUDE COMPONENT development)
install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT documentation)
install(DIRECTORY docs examples TYPE DOC COMPONENT documentation PATTERN __pycache__ EXCLUDE)

set(generated ${PROJECT_BINARY_DIR}/package)
set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gridgemm)
write_basic_package_version_file(${generated}/gridgemm-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT gridgemm NAMESPACE gridgemm:: FILE gridgemm-targets.cmake DESTINATION ${cmake_dir} COMPONENT development)
install(FILES cmake/gridgemm-config.cmake ${generated}/gridgemm-config-version.cmake
  DESTINATION ${cmake_dir} COMPONENT development)

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(package gridgemm gridgemm-scalapack)
  configure_file(cmake/${package}.pc.in ${generated}/${package}.pc @ONLY)
  install(FILES ${generated}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endforeach()

set(CPACK_GENERATOR TGZ)
set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|[.]git$|[.]git/|[.]venv)")
include(CPack)
