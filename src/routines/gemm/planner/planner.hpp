#pragma once

#include <optional>
#include <vector>

#include "routines/gemm/planner/cost.hpp"

namespace gridgemm::detail {

/// A product to plan. The planner chooses the operands' layouts.
struct Problem {
  Shape shape;
  Type type = Type::f64;
  Operand a;  ///< of op(A): its order, whether it is conjugated, and its residence unless `from_files`
  Operand b;
  Operand c;
  bool from_files = false;  ///< the planner also chooses what to read into memory, and what to stream
  bool in_slabs = false;    ///< see slabs.hpp
  bool gram = false;        ///< b is a, transposed; see triangle_blocks.hpp
  std::optional<TriangularA> triangle;
  bool operator==(const Problem&) const = default;
};

struct Candidate {
  Plan plan;
  Cost cost;
  double score = 0;  ///< what the planner minimises
};

inline bool fits(const Footprint& need, const Machine& machine) {
  return need.device <= machine.memory && need.host <= machine.host_memory;
}

/// Whether rank_plans would find a plan, for a problem and choices that are valid. It is much quicker.
bool can_plan(const Problem& problem, int workers, const Choices& choices, const Machine& machine);

/// The best plan for each promising grid that fits the machine's memory, best first. All ranks get the same
/// answer. Throws bad input if the choices do not suit the workers, or if nothing fits; the message then
/// gives the smallest caps that work.
std::vector<Candidate> rank_plans(const Problem& problem, int workers, const Choices& choices,
                                  const Machine& machine);

inline Plan choose_plan(const Problem& problem, int workers, const Choices& choices, const Machine& machine) {
  return rank_plans(problem, workers, choices, machine).front().plan;
}

}  // namespace gridgemm::detail
