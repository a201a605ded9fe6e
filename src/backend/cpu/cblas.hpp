#pragma once

// The part of CBLAS that we call, with 32-bit integers. The standard fixes these, but not the header: vendors
// name it differently, and a system's <cblas.h> may belong to another BLAS than the one that is linked.

namespace gridgemm::detail {

enum CblasLayout : int { CblasRowMajor = 101, CblasColMajor = 102 };
enum CblasTranspose : int { CblasNoTrans = 111, CblasTrans = 112, CblasConjTrans = 113 };

template <class Scalar, class Entry>
using CblasGemm = void(CblasLayout layout, CblasTranspose op_a, CblasTranspose op_b, int m, int n, int k,
                       Scalar alpha, const Entry* a, int lda, const Entry* b, int ldb, Scalar beta, Entry* c,
                       int ldc);

extern "C" {
CblasGemm<float, float> cblas_sgemm;
CblasGemm<double, double> cblas_dgemm;
CblasGemm<const void*, void> cblas_cgemm;
CblasGemm<const void*, void> cblas_zgemm;
}

}  // namespace gridgemm::detail
