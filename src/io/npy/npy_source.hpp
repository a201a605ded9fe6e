#pragma once

#include "io/formats/lookup.hpp"

namespace gridgemm::detail::io {

/// A .npy file that this rank has open to read. Nothing here is collective.
class NpySource {
 public:
  /// Bad input says why it is not an array that we read, or that a `dataset` was named.
  NpySource(const fs::path& path, const std::string& dataset, const Reading& reading);

  /// Its array, once. That has no HDF5 file, and in Fortran order it is column-major.
  Found take_array() { return std::move(array_); }

  /// As InputSet::home.
  [[nodiscard]] const std::string& home() const { return home_; }

  /// As Dataset::read, of the array folded into `width` columns.
  void read(Index width, const Runs& rows, const Runs& cols, std::byte* dense) const;

 private:
  Handle<int> descriptor_;
  FileWatch watch_;
  std::string home_;
  Index offset_ = 0;
  Index element_bytes_ = 0;
  std::shared_ptr<ThreadPool> readers_;
  Found array_;
};

}  // namespace gridgemm::detail::io
