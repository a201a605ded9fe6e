gridgemm_layer(io USES gridgemm_platform HIDES HDF5::HDF5 hdf5::hdf5_hl ZLIB::ZLIB ${LZF_LIBRARY})
set_source_files_properties(dataset/storage.cpp PROPERTIES INCLUDE_DIRECTORIES ${LZF_INCLUDE_DIR})
