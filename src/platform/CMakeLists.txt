gridgemm_layer(platform USES gridgemm_core MPI::MPI_CXX HIDES PkgConfig::hwloc Threads::Threads ${CMAKE_DL_LIBS})
