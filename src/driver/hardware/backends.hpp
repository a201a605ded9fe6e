#pragma once

#include "backend/cuda_backend.hpp"

namespace gridgemm::detail {

struct FoundCuda {
  const CudaBackend* backend = nullptr;  ///< set if there are GPUs, and valid from then on
  VisibleGpus visible;
};

FoundCuda find_cuda();

}  // namespace gridgemm::detail
