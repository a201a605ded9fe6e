#pragma once

#include <variant>

#include "core/view.hpp"
#include "layout/distribution.hpp"
#include "task/task.hpp"

// The schedule of TRSM and TRMM, with a triangular T on the left of X.
//
// Each worker has whole columns of X, so none waits for another's results. All of them need all of T, which
// they gather a panel at a time. The next panel is packed and sent while this one's trailing update runs.

namespace gridgemm::detail {

/// Two ranges of a triangle's lines. The rectangle of T's `target` rows and `source` columns is inside it.
struct Halves {
  Runs source;
  Runs target;

  /// The first `cut` of the lines, and the rest.
  static Halves of(const Runs& lines, Index cut, Triangle triangle) {
    const Runs first = lines.slice(0, cut);
    const Runs second = lines.slice(cut, lines.count);
    return triangle == Triangle::lower ? Halves{first, second} : Halves{second, first};
  }

  /// Block substitution, or for a product its reverse. `diagonal(lines)` applies a diagonal block to its rows
  /// of X. `update()` adds the rectangle times the source rows to the target rows, or in a solve subtracts
  /// it.
  void in_order(bool solves, const auto& diagonal, const auto& update) const {
    diagonal(solves ? source : target);
    update();
    diagonal(solves ? target : source);
  }
};

struct TriangularPlan {
  Distribution layout;  ///< of T
  Order order = Order::column_major;
  Type type = Type::f64;
  Triangle triangle = Triangle::lower;
  bool solves = true;
  int workers = 1;
  Index panel = 1;  ///< columns

  [[nodiscard]] Index side() const { return layout.rows.extent; }
  [[nodiscard]] Index steps() const { return ceil_div(side(), panel); }
  [[nodiscard]] Index slot_bytes() const;
  [[nodiscard]] Index scratch_bytes() const;
};

/// Some rows and columns of T, as an array in the plan's order that starts `offset` bytes into the scratch.
struct PanelPiece {
  Share part;
  Index offset = 0;
  Index ld = 1;
};

struct TriangularTask : Task {
  /// Copies the worker's own elements, with zeros outside the triangle.
  struct Pack {
    PanelPiece to;
  };
  /// Puts all workers' pieces in their places.
  struct Unpack {
    std::vector<PanelPiece> from;
    PanelPiece to;
  };
  /// The panel's diagonal block is that of `halves.source`.
  struct Apply {
    PanelPiece panel;
    Halves halves;
  };
  std::variant<Pack, Unpack, Apply> work;  ///< unless it is a collective
};

/// One worker's tasks in one of `plan.steps() + 1` rounds.
std::vector<TriangularTask> triangular_round(const TriangularPlan& plan, int worker, Index round);

}  // namespace gridgemm::detail
