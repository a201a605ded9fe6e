#pragma once

#include <array>
#include <string_view>

#include "core/view.hpp"
#include "layout/distribution.hpp"

namespace gridgemm::detail {

/// Where an operand's shares are while the product runs. From the host or a file they stream through.
enum class Residence { device, host, file };

constexpr std::string_view name(Residence residence) {
  return std::array{"device", "host", "file"}.at(std::size_t(residence));
}

/// op(A), op(B) or C, as a schedule finds it.
struct Operand {
  Distribution layout;
  Residence residence = Residence::device;
  Order order = Order::column_major;
  bool conjugate = false;
  bool borrowed = false;  ///< its shares are the caller's, and count against no cap
  bool loose = false;     ///< it is in a store that suits any layout
  bool operator==(const Operand&) const = default;
};

}  // namespace gridgemm::detail
