#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "gridgemm/gridgemm.h"
#include "gridgemm/gridgemm.hpp"

// Converts between the C interface's values and the C++ interface's. What C++ cannot even express, such as a
// null pointer or an unknown enumerator, is refused here; all else is left to the C++ interface to check.

namespace gridgemm::detail::c {

[[noreturn]] void refuse(const std::string& message);

template <class T>
T& non_null(T* pointer, const char* name) {
  if (pointer == nullptr) refuse(std::string(name) + " is null");
  return *pointer;
}

/// Refuses a `size` that no version of the header gives the struct.
void check_size(size_t size, const char* name);

/// One of the caller's structs that begin with their size, to be filled in. Make it before the work, so that
/// a bad one is refused while nothing has changed.
template <class Struct>
class Result {
 public:
  Result(Struct* target, const char* name) : target_(target) {
    if (target != nullptr) check_size(target->size, name);
  }

  /// Fills in the fields that both this version and the caller's have.
  void set(Struct value) const {
    if (target_ == nullptr) return;
    value.size = target_->size;
    std::memcpy(target_, &value, std::min(value.size, sizeof value));
  }

 private:
  Struct* target_;
};

Type type_from(int value);
Op op_from(int value);
inline Scalar from(gridgemm_scalar value) { return {value.re, value.im}; }
std::vector<Array> from(int count, const gridgemm_array* arrays);
Options from(const gridgemm_options* options);
Layout from(const gridgemm_layout* layout);
GemmOptions from(const gridgemm_gemm_options* options);
ReadOptions from(const gridgemm_read_options* options);
WriteOptions from(const gridgemm_write_options* options);

int to_c(Type type);
int to_c(BackendKind backend);
gridgemm_part to_c(const Part& part);  ///< points into `part`
gridgemm_outcome to_c(const Verdict& verdict);
gridgemm_outcome to_c(const Outcome& outcome);

}  // namespace gridgemm::detail::c
