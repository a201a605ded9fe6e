#include "io/formats/sparse.hpp"

#include <algorithm>
#include <array>

namespace gridgemm::detail::io {
namespace {

/// The names that the values may have, and then those of each vector of indices.
using Format = std::array<std::vector<const char*>, 3>;

const std::array<Format, 9>& formats() {
  static const std::array<Format, 9> all{{
      {{{"data", "values"},
        {"indices"},
        {"indptr"}}},  // SciPy's CSR and CSC: anndata, 10x Genomics, Seurat, BIOM
      {{{"data", "values", "val", "vals", "v", "x"}, {"row", "rows", "i"}, {"col", "cols", "j"}}},  // COO
      {{{"data"}, {"ir"}, {"jc"}}},           // MATLAB's, without its attributes
      {{{"x"}, {"i"}, {"p"}}},                // R's dgCMatrix
      {{{"nzval"}, {"rowval"}, {"colptr"}}},  // Julia's SparseMatrixCSC
      {{{"values"},
        {"col_indices", "indices_1"},
        {"crow_indices", "pointers_to_1", "indices_0"}}},  // PyTorch's, binsparse
      {{{"val"}, {"index"}, {"idxptr"}}},                  // BPCells
      {{{"count"}, {"bin1_id"}, {"bin2_id"}}},             // cooler
      {{{"w"}, {"a"}, {"b"}}},                             // loom's graphs
  }};
  return all;
}

bool is_dense_matrix(const ObjectPtr& object) {
  return object && object->kind == Entry::dataset && extents_of(object->id.get()).size() == 2;
}

bool is_index_vector(const ObjectPtr& object) {
  return object && object->kind == Entry::dataset && extents_of(object->id.get()).size() == 1 &&
         element_class(object->id.get()) == H5T_INTEGER;
}

}  // namespace

std::vector<std::string> sparse_parts(Links& links, const ObjectPtr& group) {
  if (group->kind != Entry::group) return {};
  const auto has = [&](const char* name) { return check(H5Lexists(group->id.get(), name, H5P_DEFAULT)) > 0; };
  for (const Format& format : formats()) {
    std::vector<std::string> parts;
    for (const auto& names : format) {
      if (const auto found = std::ranges::find_if(names, has); found != names.end())
        parts.emplace_back(*found);
    }
    if (parts.size() == format.size() && !is_dense_matrix(links.child(group, parts[0])) &&
        is_index_vector(links.child(group, parts[1])) && is_index_vector(links.child(group, parts[2]))) {
      parts.emplace_back("shape");
      return parts;
    }
  }
  return {};
}

}  // namespace gridgemm::detail::io
