#pragma once

#include <string>

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// 16 hexadecimal digits that depend on the values and their positions alone, whatever the layout, residence
/// and back end. Checkpoints store them, so they must never change. Collective; needs staging.
std::string fingerprint(Team& team, const Matrix& matrix);

/// The same for a text.
std::string fingerprint(std::string_view text);

}  // namespace gridgemm::detail
