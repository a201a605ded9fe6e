gridgemm_layer(io
  SOURCES attributes.cpp checkpoint_folder.cpp compress.cpp contents.cpp foreign_target.cpp matlab_output.cpp
          dataset.cpp element.cpp folding.cpp hdf5.cpp input.cpp inspect.cpp naming.cpp
          open_file.cpp output.cpp parallel_file.cpp placing.cpp result_file.cpp scratch.cpp selection.cpp storage.cpp
          foreign.cpp links.cpp lookup.cpp marks.cpp number.cpp packing.cpp producer.cpp virtual.cpp
          decoding.cpp boxes.cpp spool.cpp
  USES gridgemm_core gridgemm_mpi
  HIDES HDF5::HDF5 ZLIB::ZLIB)
