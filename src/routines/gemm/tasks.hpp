#pragma once

#include <variant>
#include <vector>

#include "core/view.hpp"
#include "layout/distribution.hpp"
#include "task/task.hpp"

namespace gridgemm::detail {

enum class BufferId { a, b, c, scratch };

/// Some global rows and columns of an operand, all in this worker's share; or some positions of the array
/// that starts `offset` bytes into its scratch.
struct Block {
  BufferId buffer = BufferId::scratch;
  Runs rows;
  Runs cols;
  Index offset = 0;
  Order order = Order::column_major;
  Index ld = 1;

  // In scratch, a position has `planes` pieces, `plane` bytes apart, and the next position is `step` bytes
  // on.
  Index step = 0;
  Index plane = 0;
  int planes = 1;

  [[nodiscard]] Block select(const Runs& some_rows, const Runs& some_cols) const {
    return {buffer, rows.at(some_rows), cols.at(some_cols), offset, order, ld, step, plane, planes};
  }
};

struct Move {
  Block from;
  Block to;
};

/// Copies tiles into a panel.
struct Pack {
  std::vector<Move> moves;
};

/// Turns a step's panels into the form that the plan's method multiplies, in which each line is contiguous.
struct Convert {
  Move a;
  Move b;
  Share of_c;       ///< the global rows and columns that they contribute to
  Index inner = 0;  ///< where their k starts in Steps::inner_order
  int product = 0;  ///< which of Strassen's products they are for
  Runs depth;       ///< the positions in the step's panels that a and b have
};

/// c += alpha * a * b. The first of a block's steps starts from beta * c in C itself, and from zero in
/// scratch.
struct Multiply {
  Block a;
  Block b;
  Block c;
  bool first = false;
  Share of_c;
  int product = 0;  ///< which of Strassen's products; each of them is added into some quarters of c
  Runs depth;       ///< the positions in the step's panels that a and b have
};

/// Copies a finished sum into the form in which layers add it.
struct Gather {
  std::vector<Move> moves;
};

/// to = from + beta * to, where `to` is in C.
struct Finish {
  Move move;
};

struct GemmTask : Task {
  std::variant<Pack, Convert, Multiply, Gather, Finish> work;  ///< unless it is a collective
};

}  // namespace gridgemm::detail
