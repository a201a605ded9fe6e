#include "driver/driver.hpp"

#include "check/product_check.hpp"
#include "driver/copy.hpp"
#include "driver/gram.hpp"
#include "driver/phases.hpp"
#include "driver/plan_cache.hpp"
#include "routines/gemm/planner/fixed_layouts.hpp"
#include "routines/syrk/symmetrize.hpp"
#include "routines/syrk/triangle_blocks.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

/// Whether the schedule uses the operand where it was given.
bool in_place(const Operand& planned) { return planned.borrowed || planned.residence == Residence::file; }

/// What the check reads of an operand: the caller's own matrix, unless that would only be uploaded again.
const Matrix& to_check(const Matrix& given, const Matrix& placed) {
  return given.residence() != Residence::device && stays(given, placed) ? placed : given;
}

}  // namespace

Completion start_product(Context& context, const Product& given, const Choices& choices, bool check,
                         bool gram) {
  gram = gram && may_mirror(given.beta, choices);
  std::shared_ptr<Driver> driver;
  try {
    const auto [multiplier, for_old_c] = context.plans().plan(given, choices, check, gram);
    driver = std::make_shared<Driver>(context, multiplier, check, for_old_c);
    driver->start(given);
  } catch (const Error& error) {
    // A general product may need no copy of the old C.
    if (!gram || given.beta == 0.0 || !lacks_memory(error)) throw;
    driver.reset();
    return start_product(context, given, choices, check, false);
  }
  return [driver] {
    Outcome outcome = driver->finish();
    if (outcome.verdict) require_ok(*outcome.verdict);
    return outcome;
  };
}

Driver::Driver(Context& context, Multiplier& multiplier, bool check, Residence for_old_c)
    : context_(context),
      team_(context.team()),
      multiplier_(multiplier),
      check_(check),
      for_old_c_(for_old_c) {}

Driver::~Driver() = default;

void Driver::start(const Product& given, std::optional<Job> job) {
  job_ = std::move(job);
  given_ = laid_out(given, plan());
  seconds_ = {};
  seconds_.read = phase(Phase::read, [&](const Progress& progress) {
    multiplier_.prepare();
    place(progress);
    if (job_ && job_->resume) resumed_ = job_->resume(placed_, given_.c);
  });
  if (!job_) return start_multiplying();
  seconds_.multiply = phase(Phase::multiply, [&](const Progress& progress) {
    split_ = split_of(team_, [&] { multiply(progress); });
    if (placed_.c.store()) placed_.c.store()->flush();
  });
}

Outcome Driver::finish() {
  // Between workers the check's vectors pass through the host, which must not wait before the caller does.
  if (beside_ && team_.size() > 1) beside_->start_beside(multiplier_.slack(), 0);
  if (!job_ && given_.c.store() && !in_place(plan().c)) {
    for (const Worker& worker : team_.workers())
      given_.c.expect_write(given_.c.layout().share(worker.number()));
  }
  if (!job_) team_.finish();
  Outcome outcome = measure(team_, multiplier_);
  if (check_)
    seconds_.verify =
        phase(Phase::verify, [&](const Progress& progress) { outcome.verdict = check(progress); });
  if (passed(outcome) && !in_place(plan().c) && !(job_ && job_->slabs)) {
    seconds_.write = phase(Phase::write, [&](const Progress& progress) {
      move_matrix(context_, placed_.c, given_.c, check_, progress);
    });
  }
  outcome.seconds = seconds_;
  outcome.split = split_;
  outcome.resumed_fraction = resumed_;
  return outcome;
}

double Driver::phase(Phase which, const std::function<void(const Progress&)>& work) const {
  if (job_)
    return time_phase(team_.comm(), job_->observer, which, [&] { work(progress_of(job_->observer, which)); });
  work({});
  return 0;
}

void Driver::place(const Progress& progress) {
  const double parts = given_.beta != 0.0 ? 3 : 2;
  const auto part = [&](int from, int to) { return part_of(progress, from / parts, to / parts); };
  placed_.alpha = given_.alpha;
  placed_.beta = given_.beta;
  if (gram() && !in_place(plan().a)) {
    place_gram_operands(progress);
  } else {
    // A job reads even what alpha makes needless, as a checkpoint knows its operands by their values.
    const bool needed = job_ || given_.alpha != 0.0;
    place_operand(given_.a, plan().a, placed_.a, needed && !(job_ && job_->same_a), part(0, 1));
    place_operand(given_.b, plan().b, placed_.b, needed && !(job_ && job_->same_b), part(1, 2));
  }
  place_c(part(2, 3));
}

/// `placed` keeps its room from product to product.
void Driver::place_operand(const Matrix& given, const Operand& planned, Matrix& placed, bool with_values,
                           const Progress& progress) {
  if (in_place(planned)) {
    placed = given;
    return;
  }
  if (placed.shares().empty()) placed = Matrix::allocate(team_, planned, plan().type);
  // A conjugated operand stays a view of the caller's own values.
  if (with_values) copy_matrix(context_, unconjugated(given), placed, progress);
}

void Driver::place_gram_operands(const Progress& progress) {
  const Operand& a = plan().a;
  const bool b_from_a = b_is_a_view(plan().grid) || !plan().b.borrowed;
  if (b_from_a && is_loose(given_.a)) return read_operands(team_, plan(), given_.a, placed_, progress);

  // A copy that only changes the order lies after the plan's scratch, so that the next product finds it
  // allocated. Residues would move that scratch.
  if (a.order != given_.a.order() && given_.a.residence() == Residence::device &&
      !multiplier_.selects_moduli() && same_placement(given_.a.layout(), a.layout)) {
    const Index offset = Geometry(plan()).scratch_bytes();
    const Index room = View::room(a.layout.rows.most(), a.layout.cols.most(), a.order);
    team_.reserve(plan().chunk, offset + room * size_of(plan().type));
    placed_.a = in_scratch(team_, a, plan().type, offset);
    read_matrix(team_, unconjugated(given_.a), placed_.a);
  } else {
    place_operand(given_.a, a, placed_.a, true, progress);
  }
  placed_.b = b_from_a ? second_operand(team_, placed_.a, plan().b) : given_.b;
}

void Driver::place_c(const Progress& progress) {
  const bool stays_put = in_place(plan().c);
  old_c_ = given_.adds_to_c() ? given_.c : given_.old_c;
  place_operand(given_.c, plan().c, placed_.c, false, progress);
  if (gram() && given_.beta != 0.0) return keep_old_c_apart(progress);
  if (!stays_put && given_.beta != 0.0) copy_matrix(context_, old_c_, placed_.c, progress);
  placed_.old_c = placed_.c.store() && is_loose(old_c_) ? old_c_ : placed_.c;
  if (check_ && stays_put && given_.adds_to_c()) {
    old_c_ = allocate_like(team_, placed_.c, for_old_c_);
    copy_matrix(context_, placed_.c, old_c_);
  }
}

/// A Gram product adds it to the mirrored triangle, as it need not be symmetric.
void Driver::keep_old_c_apart(const Progress& progress) {
  const bool overwritten = given_.adds_to_c() && in_place(plan().c);
  if (!overwritten && (is_loose(old_c_) || same_placement(old_c_.layout(), plan().c.layout))) {
    placed_.old_c = old_c_;
    return;
  }
  placed_.old_c = allocate_like(team_, placed_.c, for_old_c_);
  copy_matrix(context_, old_c_, placed_.old_c, progress);
  if (overwritten) old_c_ = placed_.old_c;
}

const Product& Driver::allocate() {
  multiplier_.prepare();
  placed_ = {.a = Matrix::allocate(team_, plan().a, plan().type),
             .b = Matrix::allocate(team_, plan().b, plan().type),
             .c = Matrix::allocate(team_, plan().c, plan().type)};
  placed_.old_c = placed_.c;
  return given_ = placed_;
}

void Driver::multiply(const Progress& progress) {
  multiplier_.run(placed_, progress, job_ ? job_->slabs : Multiplier::Windows());
}

void Driver::start_multiplying() {
  // The caller's c may change only once nothing can refuse the product.
  const bool fills_c = given_.beta != 0.0 && !given_.adds_to_c() && in_place(plan().c) &&
                       !(placed_.c.store() && is_loose(given_.old_c));
  multiplier_.start(placed_, [&] {
    if (fills_c) copy_matrix(context_, given_.old_c, given_.c);
  });
  const bool resident =
      std::max({plan().a.residence, plan().b.residence, plan().c.residence}) == Residence::device;
  if (!check_ || !resident || gram() || multiplier_.selects_moduli()) return;
  beside_ = std::make_unique<ProductCheck>(team_, claim());
  if (team_.size() == 1) beside_->start_beside(multiplier_.slack(), multiplier_.outcome().predicted_seconds);
}

Product Driver::claim() const {
  const Product claimed{
      given_.alpha, to_check(given_.a, placed_.a), to_check(given_.b, placed_.b), given_.beta, old_c_,
      placed_.c};
  // One operand of a Gram product may be a copy that came from other workers.
  return gram() ? with_b_as_view(claimed) : claimed;
}

Verdict Driver::check(const Progress& progress) {
  // An earlier run may have had another plan, or tensor cores where this one has none.
  const Slack slack =
      resumed_ > 0 ? slack_of(multiplier_.choices(), plan().type, plan().shape.k) : multiplier_.slack();
  return beside_ ? beside_->verdict(slack, progress) : check_product(team_, claim(), slack, progress);
}

Product laid_out(Product product, const Plan& plan) {
  for (const auto& [matrix, planned] : {std::pair{&product.a, &plan.a},
                                        {&product.b, &plan.b},
                                        {&product.old_c, &plan.c},
                                        {&product.c, &plan.c}}) {
    if (is_loose(*matrix)) *matrix = matrix->laid_out(planned->layout);
  }
  return product;
}

}  // namespace gridgemm::detail
