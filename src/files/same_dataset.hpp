#pragma once

#include "platform/communicator.hpp"
#include "runtime/product.hpp"

namespace gridgemm::detail {

/// Whether two names, each FILE:/DATASET, lead to one dataset or group. Collective.
bool same_entry(const Communicator& comm, const std::string& one, const std::string& other);

/// Whether it is a Gram product of one dataset, or of one page of it. Collective.
bool is_gram_of_files(const Communicator& comm, const Product& product);

}  // namespace gridgemm::detail
