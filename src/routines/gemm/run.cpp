#include "routines/gemm/run.hpp"

#include "routines/gemm/local_product.hpp"
#include "routines/gemm/nonzeros.hpp"
#include "routines/gemm/summa.hpp"
#include "runtime/executor.hpp"

namespace gridgemm::detail {
namespace {

class SummaSource final : public TaskSource {
 public:
  SummaSource(Team& team, Worker& own, const Plan& plan, const Product& product)
      : TaskSource(own), steps_(plan, own.number()), local_(LocalProduct::make(team, own, plan, product)) {}

  [[nodiscard]] Index rounds() const override { return steps_.count(); }

  std::size_t make_round(Index round) override {
    tasks_ = summa_round(steps_, round);
    return tasks_.size();
  }

  [[nodiscard]] const Task& task(std::size_t number) const override { return tasks_[number]; }

  void issue(std::size_t number) override {
    const GemmTask& task = tasks_[number];
    std::visit([&](const auto& work) { this->run(task, work); }, task.work);
  }

  [[nodiscard]] Word word() const override { return local_->word(); }

 private:
  void run(const Task& task, const Pack& pack) {
    for (const Move& move : pack.moves) local_->pack(task.queue, move);
  }
  void run(const Task& task, const Convert& convert) {
    for (const Convert& part : nonzero_parts(steps_, task.step, convert)) local_->convert(part);
  }
  void run(const Task& task, const Multiply& multiply) {
    for (const Multiply& part : nonzero_parts(steps_, task.step, multiply)) local_->multiply(part);
  }
  void run(const Task& /*task*/, const Gather& gather) {
    for (const Move& move : gather.moves) local_->gather(move);
  }
  void run(const Task& /*task*/, const Finish& finish) { local_->finish(finish.move); }

  Steps steps_;
  std::unique_ptr<LocalProduct> local_;
  std::vector<GemmTask> tasks_;
};

void connect(Team& team, const Grid& grid) {
  for (const Fiber& fiber : {grid.along_n, grid.along_m, grid.along_k}) team.connect(fiber);
}

}  // namespace

void prepare(Team& team, const Plan& plan, bool with_scratch) {
  team.reserve(plan.chunk, with_scratch ? Geometry(plan).scratch_bytes() : 0);
  connect(team, plan.grid);
}

Index start(Team& team, const Plan& plan, const Product& product, const Progress& progress) {
  const Plan used = product.alpha == 0.0 ? plan.with_k(0) : plan;  // as in BLAS, A and B are then not read
  connect(team, plan.grid);  // other grids may have displaced it since it was prepared
  Index received = 0;
  team.start([&] {
    std::vector<std::unique_ptr<TaskSource>> sources;
    for (Worker& worker : team.workers()) {
      if (worker.number() < plan.grid.size())
        sources.push_back(std::make_unique<SummaSource>(team, worker, used, product));
    }
    received = issue_tasks(team, sources, progress);
  });
  return received;
}

Index execute(Team& team, const Plan& plan, const Product& product) {
  const Index received = start(team, plan, product);
  team.finish();
  return received;
}

}  // namespace gridgemm::detail
