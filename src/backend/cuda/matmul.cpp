#include "backend/cuda/matmul.hpp"

#include "backend/cuda/status.hpp"

namespace gridgemm::detail {
namespace {

Handle<cublasLtMatrixLayout_t> layout(cudaDataType_t type, Op op, Index rows, Index cols, Index ld) {
  if (op != Op::n) std::swap(rows, cols);
  cublasLtMatrixLayout_t result = nullptr;
  check_cublas(cublasLtMatrixLayoutCreate(&result, type, rows, cols, ld), "cublasLtMatrixLayoutCreate");
  return {result, cublasLtMatrixLayoutDestroy};
}

}  // namespace

int setting(const cublasLtMatmulAlgo_t& kernel, cublasLtMatmulAlgoConfigAttributes_t attribute) {
  std::int32_t value = 0;
  std::size_t written = 0;
  check_cublas(cublasLtMatmulAlgoConfigGetAttribute(&kernel, attribute, &value, sizeof value, &written),
               "cublasLtMatmulAlgoConfigGetAttribute");
  return value;
}

cublasOperation_t cublas_op(Op op) {
  return std::array{CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C}.at(std::size_t(op));
}

Matmul::Matmul(const BlasCall& call, const Types& types, std::span<std::byte> workspace)
    : workspace_(workspace),
      a_(layout(types.input, call.op_a, call.shape.m, call.shape.k, call.lda)),
      b_(layout(types.input, call.op_b, call.shape.k, call.shape.n, call.ldb)),
      c_(layout(types.output, Op::n, call.shape.m, call.shape.n, call.ldc)) {
  cublasLtMatmulDesc_t operation = nullptr;
  check_cublas(cublasLtMatmulDescCreate(&operation, types.compute, types.output), "cublasLtMatmulDescCreate");
  operation_ = {operation, cublasLtMatmulDescDestroy};
  for (const auto& [attribute, op] : {std::pair{CUBLASLT_MATMUL_DESC_TRANSA, cublas_op(call.op_a)},
                                      std::pair{CUBLASLT_MATMUL_DESC_TRANSB, cublas_op(call.op_b)}}) {
    check_cublas(cublasLtMatmulDescSetAttribute(operation, attribute, &op, sizeof op),
                 "cublasLtMatmulDescSetAttribute");
  }
}

std::vector<cublasLtMatmulAlgo_t> Matmul::kernels(cublasLtHandle_t lt, int count) const {
  cublasLtMatmulPreference_t raw = nullptr;
  check_cublas(cublasLtMatmulPreferenceCreate(&raw), "cublasLtMatmulPreferenceCreate");
  const Handle<cublasLtMatmulPreference_t> preference(raw, cublasLtMatmulPreferenceDestroy);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check_cublas(cublasLtMatmulPreferenceSetAttribute(raw, attribute, &value, sizeof value),
                 "cublasLtMatmulPreferenceSetAttribute");
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_.size()});
  for (const auto operand :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
    prefer(operand, alignment);
  std::vector<cublasLtMatmulHeuristicResult_t> results(count);
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      lt, operation_.get(), a_.get(), b_.get(), c_.get(), c_.get(), raw, count, results.data(), &count);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return {};
  check_cublas(status, "cublasLtMatmulAlgoGetHeuristic");
  std::vector<cublasLtMatmulAlgo_t> found;
  for (int i = 0; i < count; ++i) {
    // In cuBLAS 13.1, algorithm 66 gives wrong results for some ways of splitting k.
    const cublasLtMatmulAlgo_t& kernel = results[i].algo;
    if (setting(kernel, CUBLASLT_ALGO_CONFIG_ID) != 66 ||
        setting(kernel, CUBLASLT_ALGO_CONFIG_SPLITK_NUM) == 1)
      found.push_back(kernel);
  }
  return found;
}

bool Matmul::suits(cublasLtHandle_t lt, const cublasLtMatmulAlgo_t& kernel) const {
  cublasLtMatmulHeuristicResult_t result{};
  return cublasLtMatmulAlgoCheck(lt, operation_.get(), a_.get(), b_.get(), c_.get(), c_.get(), &kernel,
                                 &result) == CUBLAS_STATUS_SUCCESS &&
         result.workspaceSize <= workspace_.size();
}

void Matmul::run(cublasLtHandle_t lt, cudaStream_t stream, const cublasLtMatmulAlgo_t& kernel,
                 const void* alpha, const void* a, const void* b, const void* beta, void* c) const {
  check_cublas(cublasLtMatmul(lt, operation_.get(), alpha, a, a_.get(), b, b_.get(), beta, c, c_.get(), c,
                              c_.get(), &kernel, workspace_.data(), workspace_.size(), stream),
               "cublasLtMatmul");
}

}  // namespace gridgemm::detail
