#pragma once

#include "kernels/batch/pages.hpp"
#include "routines/batched/batch.hpp"
#include "routines/batched/schedule.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// Where one worker finds its part of an operand.
struct Source {
  Stack stack;
  Runs pages;           ///< the stack's number for each of the worker's pages, or for the one that serves all
  Index first_row = 0;  ///< what blocks call the first row of the stack's pages

  [[nodiscard]] bool resident() const { return stack.matrix.residence() == Residence::device; }

  /// Whether the worker can load these rows of all its pages, or find them evenly spaced on its device.
  [[nodiscard]] bool within_reach(int worker, const Runs& rows) const;

  /// Calls visit(part of the matrix, part of a dense stack of the block) for rectangles that cover the block.
  void for_each_rectangle(const PageBlock& block,
                          const std::function<void(const Share&, const Share&)>& visit) const;

  /// The block where it lies, if that is on the device; or else as it lies in `buffer` when it is loaded or
  /// stored.
  [[nodiscard]] kernels::Pages place(const Worker& worker, const PageBlock& block, std::byte* buffer) const;

  /// On the queues of those names.
  void load(Team& team, Worker& worker, const PageBlock& block, std::byte* buffer) const;
  void store(Team& team, Worker& worker, const PageBlock& block, std::byte* buffer) const;

 private:
  [[nodiscard]] Runs positions(const PageBlock& block) const {
    return pages.count == 1 ? Runs::range(0, 1) : block.pages;
  }
  [[nodiscard]] View dense(const PageBlock& block, std::byte* buffer) const;
};

}  // namespace gridgemm::detail
