# What `pip install` delivers. All compiled files lie in the package's folder, where they find each other through
# $ORIGIN. _gridgemm_commands.py leads from the environment's bin/ to there.
set(compiled gridgemm_python gridgemm gridgemm_scalapack ${gridgemm_dropin_modules})
if(GRIDGEMM_HAS_CUDA)
  list(APPEND compiled gridgemm_cuda)
endif()
# MPI, HDF5, the BLAS and CUDA are not in the wheel. It finds them where the build did.
set_target_properties(${compiled} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${compiled} RUNTIME DESTINATION gridgemm LIBRARY DESTINATION gridgemm)
install(FILES src/python/_gridgemm_commands.py DESTINATION .)

install(PROGRAMS jobs/gridgemm-slurm jobs/gridgemm-local DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(DIRECTORY configs jobs DESTINATION ${SKBUILD_DATA_DIR}/share/gridgemm
  PATTERN gridgemm-* EXCLUDE PATTERN *-results EXCLUDE)
