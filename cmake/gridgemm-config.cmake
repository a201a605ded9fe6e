# Defines gridgemm::gridgemm (the C and C++ interfaces, with MPI) and gridgemm::scalapack (the drop-in).
if(TARGET gridgemm::gridgemm)
  return()
endif()

# FindMPI can look only for languages that the project has enabled. Fortran's MPI is asked for only where there is
# no other, since it needs the very compiler that built it.
set(_gridgemm_languages "")
foreach(_gridgemm_language C CXX)
  if(CMAKE_${_gridgemm_language}_COMPILER_LOADED)
    list(APPEND _gridgemm_languages ${_gridgemm_language})
  endif()
endforeach()
if(NOT _gridgemm_languages)
  set(_gridgemm_languages Fortran)
endif()
include(CMakeFindDependencyMacro)
find_dependency(MPI COMPONENTS ${_gridgemm_languages})

include("${CMAKE_CURRENT_LIST_DIR}/gridgemm-targets.cmake")
foreach(_gridgemm_language ${_gridgemm_languages})
  set_property(TARGET gridgemm::gridgemm APPEND PROPERTY INTERFACE_LINK_LIBRARIES MPI::MPI_${_gridgemm_language})
endforeach()
if(CMAKE_CXX_COMPILER_LOADED)
  set_property(TARGET gridgemm::gridgemm APPEND PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()
unset(_gridgemm_language)
unset(_gridgemm_languages)
