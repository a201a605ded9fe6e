#pragma once

#include <variant>
#include <vector>

#include "core/queue.hpp"
#include "core/segment.hpp"
#include "core/view.hpp"
#include "layout/distribution.hpp"

namespace gridgemm::detail {

enum class Home { a, b, c, scratch };

/// Some global rows and columns of an operand, all in this worker's share; or some positions of the array
/// that starts `offset` bytes into its scratch.
struct Block {
  Home home = Home::scratch;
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
    return {home, rows.at(some_rows), cols.at(some_cols), offset, order, ld, step, plane, planes};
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

/// Each segment of scratch goes from its root to the rest of the line.
struct Broadcast {
  Fiber along;
  std::vector<Segment> segments;
};

/// Turns a step's panels into the form that the plan's method multiplies, in which each line is contiguous.
struct Convert {
  Move a;
  Move b;
  Share of_c;       ///< the global rows and columns that they contribute to
  Index inner = 0;  ///< where their k starts in Schedule::inner_order
  int product = 0;  ///< which of Strassen's products they are for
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
};

/// Copies a finished sum into the form in which layers add it.
struct Gather {
  std::vector<Move> moves;
};

/// Each segment of scratch is summed over the line, into its root's. The other members' are left undefined.
struct Reduce {
  Fiber along;
  std::vector<Segment> segments;
};

/// to = from + beta * to, where `to` is in C.
struct Finish {
  Move move;
};

/// A piece of work on a queue. It starts after the latest signals, in schedule order, of the events that it
/// waits for; an event that has not been signalled yet holds nothing up.
struct Task {
  Queue queue = Queue::compute;
  std::vector<int> waits;
  std::vector<int> signals;
  std::variant<Pack, Broadcast, Convert, Multiply, Gather, Reduce, Finish> work;
  Index step = -1;  ///< whose panels it fetches or multiplies, if any
};

}  // namespace gridgemm::detail
