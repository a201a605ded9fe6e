#pragma once

#include "io/dataset/element.hpp"
#include "io/naming.hpp"
#include "io/output.hpp"

// Makes the file of a result, whole but for its values. Nothing here is collective.

namespace gridgemm::detail::io {

/// All that such a file holds.
struct Contents {
  std::string path;  ///< of the dataset or the group
  bool group = false;
  std::vector<NewDataset> datasets;  ///< unless `group`, one, whose name is empty
  Convention convention;
  bool netcdf = false;  ///< netCDF must be able to add to the file

  [[nodiscard]] std::string path_of(const NewDataset& dataset) const {
    return member_path(path, dataset.name);
  }
  [[nodiscard]] Id type_of(const NewDataset& dataset) const {
    return stored_type(dataset.type, convention.matlab);
  }
};

/// Bad input if the file's readers could not take its names.
void check_names(const Contents& contents);

/// Bytes of the file with contiguous datasets, at most. Bad input if no file can hold them.
Index file_bytes(const Contents& contents);

/// Creation properties for a dataset that has its place from the start.
Id contiguous_creation();

/// Makes the file, reserves `bytes` for it, and returns it open. What is unused is given back when it is
/// next opened to write, at the latest.
Id lay_out(const fs::path& path, const Contents& contents, Index bytes,
           const std::function<Id(const NewDataset&)>& creation, ProgressMonitor& monitor);

/// Whether an earlier run laid out the same contiguous dataset. A file that was cut short gets its length
/// back.
bool can_take_up(const fs::path& path, const Contents& contents);

}  // namespace gridgemm::detail::io
