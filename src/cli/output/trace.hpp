#pragma once

#include <string>

#include "core/clock.hpp"
#include "driver/context.hpp"
#include "model/time_split.hpp"

namespace gridgemm::detail {

/// A timeline of all workers' queues and all ranks' phases, in the JSON form that Perfetto opens.
class Trace {
 public:
  /// Starts the ranks' clocks together. Collective. `context` must outlive this.
  explicit Trace(Context& context);

  /// Ends the last phase and starts another, whose name is a literal.
  void enter(const char* phase);

  /// Collective. Rank 0 takes the ranks' parts one at a time. Returns whether all spans were kept.
  bool write(const std::string& path);

 private:
  [[nodiscard]] std::string events() const;

  Context& context_;
  Stopwatch clock_;
  std::vector<Span> phases_;
};

}  // namespace gridgemm::detail
