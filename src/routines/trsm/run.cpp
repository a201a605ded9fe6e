#include "routines/trsm/run.hpp"

#include "runtime/executor.hpp"
#include "runtime/staging.hpp"

namespace gridgemm::detail {
namespace {

class TriangularSource final : public TaskSource {
 public:
  TriangularSource(Team& team, Worker& own, const TriangularPlan& plan, const kernels::Triangular& what,
                   const Matrix& t, const View& x)
      : TaskSource(own), team_(team), plan_(plan), what_(what), t_(triangle_of(t, what)), x_(x) {}

  [[nodiscard]] Index rounds() const override { return plan_.steps() + 1; }

  std::size_t make_round(Index round) override {
    tasks_ = triangular_round(plan_, worker.number(), round);
    return tasks_.size();
  }

  [[nodiscard]] const Task& task(std::size_t number) const override { return tasks_[number]; }

  void issue(std::size_t number) override {
    std::visit([&](const auto& work) { this->run(tasks_[number].queue, work); }, tasks_[number].work);
  }

  [[nodiscard]] Word word() const override { return Word::u64; }

 private:
  void run(Queue queue, const TriangularTask::Pack& pack) {
    load(team_, worker, queue, t_, pack.to.part, view(pack.to));
  }

  void run(Queue queue, const TriangularTask::Unpack& unpack) {
    for (const PanelPiece& piece : unpack.from)
      worker.device().copy(queue, view(piece), block(unpack.to, piece.part.rows, piece.part.cols));
  }

  void run(Queue /*queue*/, const TriangularTask::Apply& apply) {
    if (x_.empty()) return;
    const Halves& halves = apply.halves;
    halves.in_order(
        what_.solves,
        [&](const Runs& lines) {
          if (lines == halves.source) diagonal(apply.panel, lines);
        },
        [&] { update(apply.panel, halves); });
  }

  /// Halves the block, so that nearly all of its work is in GEMMs too.
  void diagonal(const PanelPiece& panel, const Runs& lines) {
    constexpr Index smallest = kernels::Substitution::largest_side;
    if (lines.count <= smallest)
      return worker.device().substitute({what_, block(panel, lines, lines), rows_of_x(lines)});
    const Halves halves = Halves::of(lines, round_up(lines.count / 2, smallest), what_.triangle);
    halves.in_order(
        what_.solves, [&](const Runs& half) { diagonal(panel, half); }, [&] { update(panel, halves); });
  }

  void update(const PanelPiece& panel, const Halves& halves) {
    worker.device().gemm(what_.solves ? -1 : 1, block(panel, halves.target, halves.source),
                         rows_of_x(halves.source), 1, rows_of_x(halves.target));
  }

  [[nodiscard]] View view(const PanelPiece& piece) const {
    return {worker.scratch() + piece.offset,
            plan_.type,
            plan_.order,
            piece.ld,
            Runs::range(0, piece.part.rows.count),
            Runs::range(0, piece.part.cols.count)};
  }

  /// These rows and columns of T, in a whole panel.
  [[nodiscard]] View block(const PanelPiece& panel, const Runs& rows, const Runs& cols) const {
    return view(panel).select(rows.shifted(-panel.part.rows.start), cols.shifted(-panel.part.cols.start));
  }

  [[nodiscard]] View rows_of_x(const Runs& rows) const {
    return x_.select(rows, Runs::range(0, x_.cols.count));
  }

  Team& team_;
  const TriangularPlan& plan_;
  kernels::Triangular what_;
  Matrix t_;
  View x_;
  std::vector<TriangularTask> tasks_;
};

}  // namespace

Index run_triangular(Team& team, const TriangularPlan& plan, const kernels::Triangular& what, const Matrix& t,
                     const Matrix& x) {
  team.connect({team.size(), 1, team.size()});
  Index received = 0;
  team.run([&] {
    std::vector<std::unique_ptr<TaskSource>> sources;
    for (Worker& worker : team.workers())
      sources.push_back(
          std::make_unique<TriangularSource>(team, worker, plan, what, t, x.shares().at(sources.size())));
    received = issue_tasks(team, sources, {});
  });
  return received;
}

}  // namespace gridgemm::detail
