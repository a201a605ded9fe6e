#pragma once

#include "io/output.hpp"

namespace gridgemm::detail::io {

/// OutputMatrix::create(), for a name that is_for_npy().
std::shared_ptr<OutputMatrix> create_npy_output(const Communicator& comm, const std::string& name,
                                                const NewDataset& array, const Writing& writing,
                                                const std::optional<OutputMatrix::Resumable>& resumable);

}  // namespace gridgemm::detail::io
