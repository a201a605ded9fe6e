# For tools/test-mpich: another MPI, HDF5, BLAS and compiler than Debian's.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - ninja
  - ccache
  - pkg-config
  - mpich
  - hdf5>=2=mpi_mpich_*
  - mkl-devel
  - scalapack
  - libhwloc
  - libxml2-devel # which the pkg-config file of hwloc requires
  - zlib
  - liblzf
  - fmt
  - cli11
  - tomlplusplus
  - nlohmann_json
  - gtest
  - gmock
