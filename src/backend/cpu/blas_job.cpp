#include "backend/cpu/blas_job.hpp"

#include <algorithm>
#include <array>
#include <complex>

#include "backend/cpu/blas_vendor.hpp"
#include "backend/cpu/cblas.hpp"
#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

constexpr int thin_side = 128;  ///< the most rows or columns of a C that counts as thin

/// One page of a call.
template <class T>
struct BlasPage {
  Op op_a, op_b;
  int m, n, k, lda, ldb, ldc;
  T alpha, beta;
  const T* a;
  const T* b;
  T* c;

  void multiply() const {
    const auto run = [&](auto gemm, auto alpha_given, auto beta_given) {
      constexpr std::array ops{CblasNoTrans, CblasTrans, CblasConjTrans};
      gemm(CblasColMajor, ops[std::size_t(op_a)], ops[std::size_t(op_b)], m, n, k, alpha_given, a, lda, b,
           ldb, beta_given, c, ldc);
    };
    if constexpr (std::is_same_v<T, float>) run(cblas_sgemm, alpha, beta);
    if constexpr (std::is_same_v<T, double>) run(cblas_dgemm, alpha, beta);
    if constexpr (std::is_same_v<T, std::complex<float>>) run(cblas_cgemm, &alpha, &beta);
    if constexpr (std::is_same_v<T, std::complex<double>>) run(cblas_zgemm, &alpha, &beta);
  }

  /// The check's tolerance counts one rounding for adding a partial sum to C. MKL's kernels for a thin C add
  /// each term to it instead, so this sums them apart, a tile at a time.
  void multiply_then_add() const {
    std::array<T, std::size_t{thin_side} * thin_side> sums;
    const int rows = std::min(m, int(sums.size()) / std::min(n, thin_side));
    const int cols = int(sums.size()) / rows;
    for (Index col = 0; col < n; col += cols) {
      for (Index row = 0; row < m; row += rows) {
        BlasPage tile = *this;
        tile.m = tile.ldc = int(std::min<Index>(rows, m - row));
        tile.n = int(std::min<Index>(cols, n - col));
        tile.a += row * (op_a == Op::n ? 1 : lda);
        tile.b += col * (op_b == Op::n ? ldb : 1);
        tile.c = sums.data();
        tile.beta = 0;
        tile.multiply();
        for (Index j = 0; j < tile.n; ++j) {
          for (Index i = 0; i < tile.m; ++i) {
            T& entry = c[(col + j) * ldc + row + i];
            entry = (beta == T(1) ? entry : beta * entry) + sums[j * tile.m + i];
          }
        }
      }
    }
  }
};

template <class T>
std::function<void()> typed_blas_job(const BlasCall& call, T alpha, T beta) {
  const BlasPage<T> first{call.op_a,
                          call.op_b,
                          narrow<int>(call.shape.m),
                          narrow<int>(call.shape.n),
                          narrow<int>(call.shape.k),
                          narrow<int>(call.lda),
                          narrow<int>(call.ldb),
                          narrow<int>(call.ldc),
                          alpha,
                          beta,
                          reinterpret_cast<const T*>(call.a),
                          reinterpret_cast<const T*>(call.b),
                          reinterpret_cast<T*>(call.c)};
  const int side = std::min(first.m, first.n);
  const bool apart = !blas_adds_whole_sums() && call.precision != Precision::vendor && beta != T(0) &&
                     side > 0 && side <= thin_side;
  return [=] {
    for (Index i = 0; i < call.count; ++i) {
      BlasPage<T> page = first;
      page.a += i * call.stride_a;
      page.b += i * call.stride_b;
      page.c += i * call.stride_c;
      apart ? page.multiply_then_add() : page.multiply();
    }
  };
}

}  // namespace

std::function<void()> blas_job(const BlasCall& call) {
  using Single = std::complex<float>;
  if (call.type == Type::f32) return typed_blas_job(call, float(call.alpha.real()), float(call.beta.real()));
  if (call.type == Type::f64) return typed_blas_job(call, call.alpha.real(), call.beta.real());
  if (call.type == Type::c64) return typed_blas_job(call, Single(call.alpha), Single(call.beta));
  return typed_blas_job(call, call.alpha, call.beta);
}

}  // namespace gridgemm::detail
