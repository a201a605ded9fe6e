#include "runtime/storage.hpp"

#include <exception>

#include "runtime/staging.hpp"

namespace gridgemm::detail {
namespace {

/// Turns a rank's transfers into collective ones. Ranks have different numbers of chunks, and one may fail
/// alone, so it keeps an error until the end, and then makes up its calls with empty ones.
class InStep final : public Store {
 public:
  explicit InStep(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  [[nodiscard]] Header header() const override { return store_->header(); }

  void read(const Runs& rows, const Runs& cols, std::byte* dense, Access /*unused*/) override {
    call([&] { store_->read(error_ ? Runs{} : rows, cols, dense, Access::collective); });
  }

  void write(const Runs& rows, const Runs& cols, const std::byte* dense, Access /*unused*/) override {
    call([&] { store_->write(error_ ? Runs{} : rows, cols, dense, Access::collective); });
  }

  void finish(const Communicator& comm, Index calls, bool writing) {
    std::byte nothing{};
    while (calls_ < calls) writing ? write({}, {}, &nothing, {}) : read({}, {}, &nothing, {});
    comm.agree([&] {
      if (error_) std::rethrow_exception(error_);
    });
  }

 private:
  void call(const std::function<void()>& transfer) {
    ++calls_;
    try {
      transfer();
    } catch (const std::exception&) {
      if (!error_) error_ = std::current_exception();
    }
  }

  std::shared_ptr<Store> store_;
  Index calls_ = 0;
  std::exception_ptr error_;
};

/// `move` makes one transfer from or to the matrix that it is given.
void transfer(Team& team, const Matrix& stored, bool writing, const Progress& progress,
              const std::function<void(Worker&, const Matrix&, const Share&)>& move) {
  Index calls = 0;
  for (const Worker& worker : team.workers())
    calls += chunks_of(team, stored, stored.layout().share(worker.number())).size();
  calls = team.comm().max(calls);

  const auto in_step = stored.store() ? std::make_shared<InStep>(stored.store()) : nullptr;
  const Matrix matrix = stored.through(in_step);
  team.run([&] {
    for_each_chunk(team, matrix, progress,
                   [&](Worker& worker, const Share& part) { move(worker, matrix, part); });
  });
  if (in_step) in_step->finish(team.comm(), calls, writing);
}

}  // namespace

void read_matrix(Team& team, const Matrix& from, const Matrix& to, const Progress& progress) {
  transfer(team, from, false, progress, [&](Worker& worker, const Matrix& stored, const Share& part) {
    load(team, worker, Queue::load, stored, part, to.view(worker, part.rows, part.cols));
  });
}

void write_matrix(Team& team, const Matrix& from, const Matrix& to, const Progress& progress) {
  write_chunks(team, to, progress, [&](Worker& worker, const Matrix& stored, const Share& part) {
    store(team, worker, from.view(worker, part.rows, part.cols), stored, part);
  });
}

void add_matrix(Team& team, Scalar beta, const Matrix& from, const Matrix& to) {
  if (to.store()) to.store()->flush();
  team.run([&] {
    for_each_chunk(team, from.store() ? from : to, {}, [&](Worker& worker, const Share& part) {
      if (beta == 1.0 && from.resident())
        return store(team, worker, from.view(worker, part.rows, part.cols), 1, to, to, part);
      const View term =
          View::dense(worker.stage(Queue::load), to.type(), part.rows.count, part.cols.count, from.order());
      load(team, worker, Queue::store, from, part, term);
      worker.device().scale(Queue::store, term, beta);
      store(team, worker, term, 1, to, to, part);
    });
  });
}

void write_chunks(Team& team, const Matrix& to, const Progress& progress,
                  const std::function<void(Worker&, const Matrix&, const Share&)>& produce) {
  transfer(team, to, true, progress, produce);
}

}  // namespace gridgemm::detail
