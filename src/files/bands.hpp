#pragma once

#include "driver/context.hpp"
#include "runtime/product.hpp"

// Work that passes over files in bands, with no plan and no matrix in memory; so does generate_file().

namespace gridgemm::detail {

/// Checks an ordinary product whose matrices are in whole stores. The choices are valid. Collective.
Outcome check_stored(Context& context, Product product, const Choices& choices, const Observer& observer);

}  // namespace gridgemm::detail
