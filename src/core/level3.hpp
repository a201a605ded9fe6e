#pragma once

#include <array>

#include "core/type.hpp"

namespace gridgemm::detail {

/// The routines of level 3 BLAS.
enum class Level3 { gemm, syrk, herk, syr2k, her2k, symm, hemm, trmm, trsm };

constexpr auto names(Level3 /*any*/) {
  return std::array{"gemm", "syrk", "herk", "syr2k", "her2k", "symm", "hemm", "trmm", "trsm"};
}

constexpr bool is_rank_k(Level3 routine) { return routine == Level3::syrk || routine == Level3::herk; }
constexpr bool is_rank_2k(Level3 routine) { return routine == Level3::syr2k || routine == Level3::her2k; }

/// Whether its result is one triangle of C.
constexpr bool is_rank_update(Level3 routine) { return is_rank_k(routine) || is_rank_2k(routine); }

/// Whether it works on B in place.
constexpr bool is_triangular(Level3 routine) { return routine == Level3::trmm || routine == Level3::trsm; }

constexpr bool is_hermitian(Level3 routine) {
  return routine == Level3::herk || routine == Level3::her2k || routine == Level3::hemm;
}

/// Real operations by the usual count, for an m x n result whose entries have up to k terms from each
/// product.
constexpr double flops(Level3 routine, const Shape& shape, Type type) {
  return flops(shape, type) / (is_rank_k(routine) || is_triangular(routine) ? 2 : 1);
}

}  // namespace gridgemm::detail
