#include "batch/inspector.hpp"

#include "backend/mpi/mpi_transport.hpp"
#include "core/error.hpp"
#include "engine/batch.hpp"
#include "verify/check.hpp"
#include "verify/screen.hpp"

namespace gridgemm::detail {
namespace {

constexpr Index words = 16;  ///< at the start of the bounce buffer: the spare one, and the audits' faults

Index small_chunk(Index chunk) { return std::max(chunk / 16, KiB); }

Matrix whole(const View& view) {
  return Matrix::wrap({undivided(view.rows.count, view.cols.count), Residence::device, view.order}, view.type,
                      0, {view});
}

}  // namespace

Index Inspector::most_pages(Index chunk) { return bounce_chunks * chunk / Index(sizeof(double)) - words; }
Index Inspector::device_bytes(Index chunk) { return device_chunks * small_chunk(chunk); }
Index Inspector::host_bytes(Index chunk) {
  return (ring_chunks + bounce_chunks + check_chunks) * small_chunk(chunk);
}

double* Inspector::residuals() const { return reinterpret_cast<double*>(spare_word(worker_) + words); }

Index* Inspector::next_fault(const char* what, const kernels::Pages& to) {
  audits_.push_back({what, to.rows, to.cols});
  if (std::ssize(audits_) == words) throw failure("internal error: too many audits in one step");
  Index* fault = spare_word(worker_) + audits_.size();
  *fault = 0;
  return fault;
}

void Inspector::audit(const kernels::Gathering& work, const char* what) {
  worker_.device().pages().audit(work, next_fault(what, work.to));
}

void Inspector::audit(const kernels::Totalling& work) {
  worker_.device().pages().audit(work, next_fault("a sum over rows", work.to));
}

void Inspector::screen(const Step& step, std::byte* workspace) {
  step_ = step;
  std::fill_n(residuals(), step.c.count, HUGE_VAL);
  const Index bytes = size_of(step.c.type);
  worker_.device().pages().screen(
      {make_screen(step.alpha, step.a.view(), step.b.view(), step.beta, step.old_c.view(), step.c.view(),
                   workspace, residuals(), tolerance_.slack()),
       step.c.count, step.a.page_step * bytes, step.b.page_step * bytes, step.old_c.page_step * bytes,
       step.c.page_step * bytes});
}

void Inspector::settle() {
  if (audits_.empty() && !step_) return;
  worker_.marker(Queue::compute).record(Queue::compute);
  team_.await(worker_.marker(Queue::compute));
  for (const Index* fault = spare_word(worker_);
       const auto& [what, rows, cols] : std::exchange(audits_, {})) {
    const Index at = *++fault - 1;
    if (at < 0) continue;
    verdict_.residual = HUGE_VAL;
    fail(at / cols / rows,
         fmt::format("entry ({}, {}) of {}, counting from 0, is wrong", at / cols % rows, at % cols, what));
  }
  const auto step = std::exchange(step_, std::nullopt);
  for (Index page = 0; step && page < step->c.count && verdict_.ok; ++page) {
    if (const double residual = residuals()[page]; std::isfinite(residual)) {
      verdict_.residual = std::max(verdict_.residual, residual);
    } else if (step->judged) {
      judge(*step, page);
    } else {
      doubts_ = true;
    }
  }
}

void Inspector::judge(const Step& step, Index page) {
  if (!alone_) {
    const Index chunk = team_.chunk();
    charges_ = {worker_.ledger().charge(device_bytes(chunk)), team_.host_ledger().charge(host_bytes(chunk))};
    Team::Members members{{}, charges_[0].get(), charges_[1].get()};
    members.devices.push_back(worker_.device().twin());
    alone_ =
        std::make_unique<Team>(Communicator::duplicate(MPI_COMM_SELF), std::move(members),
                               [](const Communicator& comm, const Roster& roster,
                                  const std::vector<Device*>&) { return make_mpi_transport(comm, roster); });
    alone_->reserve(small_chunk(chunk));
  }
  const auto working = team_.comm().pulse()->expect(60);
  const auto matrix = [&](const kernels::Pages& pages) { return whole(pages.page(page).view()); };
  const Verdict found = check_product(
      *alone_, {step.alpha, matrix(step.a), matrix(step.b), step.beta, matrix(step.old_c), matrix(step.c)},
      tolerance_.slack());
  const double scale = found.ok ? 1 : tolerance_.bound() / found.tolerance;
  verdict_.residual = std::max(verdict_.residual, scale * found.residual);
  verdict_.unchecked_rows += found.unchecked_rows;
  if (!found.ok) fail(step.first_page + page, found.fault);
}

void Inspector::fail(Index page, const std::string& fault) {
  if (!std::exchange(verdict_.ok, false)) return;
  const bool inside = place_.row + place_.col > 0;
  verdict_.fault =
      fmt::format("in {}page {}{}, {}", place_.batch.empty() ? "" : place_.batch + ", ", place_.pages[page],
                  inside ? fmt::format(", from row {} and column {} on", place_.row, place_.col) : "", fault);
}

}  // namespace gridgemm::detail
