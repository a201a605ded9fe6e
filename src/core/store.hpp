#pragma once

#include <cstddef>

#include "core/view.hpp"

namespace gridgemm::detail {

/// Whether all ranks make a call together, each with its own selection (perhaps empty), or one makes it
/// alone.
enum class Access { collective, independent };

/// A matrix outside memory, such as a dataset in a file. Only the thread that calls MPI uses it.
class Store {
 public:
  struct Header {
    Index rows = 0;
    Index cols = 0;
    Type type = Type::f64;  ///< what read() delivers and write() takes
    Order order = Order::row_major;
    Index room = 8;  ///< bytes of buffer that read() needs per element; over size_of(type) when it narrows
  };

  virtual ~Store() = default;

  [[nodiscard]] virtual Header header() const = 0;

  /// Whether every worker can reach all of it, so that it can be given any layout.
  [[nodiscard]] virtual bool whole() const { return true; }

  /// These move the selected elements from or to a dense host array in the header's type and order, 1 GiB at
  /// most. A collective call that fails on one rank still takes part, and throws on that rank alone.
  virtual void read(const Runs& rows, const Runs& cols, std::byte* dense, Access access) = 0;
  virtual void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access access) = 0;

  /// Hears that all of these elements are about to be written, while the host has nothing else to do.
  virtual void expect_write(const Runs& /*rows*/, const Runs& /*cols*/) {}

  /// Makes each rank's writes visible to later reads. Collective.
  virtual void flush() {}
};

}  // namespace gridgemm::detail
