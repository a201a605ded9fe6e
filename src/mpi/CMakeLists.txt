gridgemm_layer(mpi SOURCES communicator.cpp node.cpp topology.cpp
  USES gridgemm_core MPI::MPI_CXX
  HIDES PkgConfig::hwloc Threads::Threads)
