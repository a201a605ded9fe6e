# All that gridgemm is built with, for a machine where you are not root. tools/quickstart uses it.
name: gridgemm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc=12 # which every CUDA 12 and 13 accepts
  - gxx=12
  - c-compiler
  - cxx-compiler
  - cmake>=3.22
  - ninja
  - ccache
  - pkg-config
  - openmpi
  - hdf5>=1.10.7=mpi_openmpi_*
  - openblas
  - libhwloc>=2.1
  - libxml2-devel # which the pkg-config file of hwloc requires
  - zlib
  - liblzf
  - fmt
  - cli11
  - tomlplusplus
  - nlohmann_json
