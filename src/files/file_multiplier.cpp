#include "files/file_multiplier.hpp"

#include "check/product_check.hpp"
#include "driver/gram.hpp"
#include "driver/job.hpp"
#include "files/phases.hpp"
#include "files/same_dataset.hpp"
#include "routines/syrk/triangle_blocks.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

Problem problem_of(const Communicator& comm, const Product& product, const FileProduct& job) {
  const auto& [a, b, c] = std::tie(product.a, product.b, product.c);
  return {
      {c.rows(), c.cols(), a.cols()}, c.type(), a.laid_out({}).operand(),   b.laid_out({}).operand(),
      {.order = c.order()},           true,     job.checkpoint.has_value(), is_gram_of_files(comm, product)};
}

/// Gives `held` a place, unless it has one.
void make_room(Team& team, const Matrix& stored, const Operand& operand, Matrix& held) {
  if (operand.residence == Residence::file) {
    held = stored;
  } else if (held.shares().empty()) {
    held = Matrix::allocate(team, operand, stored.type());
  }
}

void fill(Team& team, const Matrix& stored, const Matrix& held, const Progress& progress) {
  if (held.store()) return;
  // A conjugated operand stays a view of the file's own values.
  read_input(team, held.operand().conjugate ? stored.conjugated() : stored, held, progress);
}

}  // namespace

FileMultiplier::FileMultiplier(Context& context, const FileProduct& job, const Product& like,
                               Index host_bytes)
    : team_(context.team()),
      job_(job),
      host_bytes_(host_bytes),
      multiplier_(
          plan_job(context, problem_of(context.comm(), like, job), job.choices, {.host = host_bytes})) {}

Product FileMultiplier::laid_out(Product product) const {
  product.a = product.a.laid_out(plan().a.layout);
  product.b = product.b.laid_out(plan().b.layout);
  product.c = product.c.laid_out(plan().c.layout);
  if (product.beta != 0.0) product.old_c = product.old_c.laid_out(plan().c.layout);
  return product;
}

void FileMultiplier::bring_in(const Product& stored, Repeated repeated, const Observer& observer) {
  const bool adds_c = stored.beta != 0.0;
  Progress all = progress_of(observer, Phase::read);
  if (const auto operands = to_cache(job_, stored, plan(), planned().gram); !decoded_ && !operands.empty()) {
    const Store::Header result = stored.c.store()->header();
    const double part = 0.3 * double(operands.size());
    decoded_ = decode(team_.comm(), job_, operands, result.rows * result.cols * size_of(result.type),
                      part_of(all, 0, part));
    all = part_of(all, part, 1);
  }
  const double parts = adds_c ? 3 : 2;
  const auto reading = [&](int part) { return part_of(all, part / parts, (part + 1) / parts); };
  held_.alpha = stored.alpha;
  held_.beta = stored.beta;
  make_room(team_, stored.c, plan().c, held_.c);
  if (planned().gram && plan().a.residence != Residence::file) {
    read_operands(team_, plan(), stored.a, held_, all);
  } else {
    make_room(team_, stored.a, plan().a, held_.a);
    make_room(team_, stored.b, plan().b, held_.b);
    if (!repeated.a) fill(team_, stored.a, held_.a, reading(0));
    if (!repeated.b) fill(team_, stored.b, held_.b, reading(1));
  }
  if (adds_c) fill(team_, stored.old_c, held_.c, reading(2));
  held_.old_c = held_.c.store() ? stored.old_c : held_.c;
}

void FileMultiplier::identify(const Product& product, Checkpoint& checkpoint) {
  multiplier_.prepare();
  const Decoded decoded = decode(team_.comm(), job_, std::array{product.a, product.b, product.old_c}, 0, {});
  checkpoint.identify(laid_out(product));
}

Outcome FileMultiplier::run(const Product& product, const Observer& observer, Repeated repeated,
                            Checkpoint* checkpoint) {
  const Communicator& comm = team_.comm();
  const Product stored = laid_out(product);
  double resumed = 0;
  const double read_seconds = time_phase(comm, observer, Phase::read, [&] {
    multiplier_.prepare();
    bring_in(stored, repeated, observer);
    if (checkpoint == nullptr) return;
    checkpoint->identify(held_);
    resumed = checkpoint->resume(stored.c, held_.c);
  });

  Outcome::Split split;
  Multiplier::Windows slabs;
  if (checkpoint != nullptr) slabs = [&](const Plan& settled) { return checkpoint->next_slab(settled); };
  const double multiply_seconds = time_phase(comm, observer, Phase::multiply, [&] {
    split = split_of(team_, [&] { multiplier_.run(held_, progress_of(observer, Phase::multiply), slabs); });
    if (held_.c.store()) held_.c.store()->flush();
  });
  Outcome outcome = measure(team_, multiplier_);
  outcome.host_memory.planned += host_bytes_;
  const double slab_writes = checkpoint != nullptr ? checkpoint->seconds_writing() : 0;
  outcome.seconds = {.read = read_seconds, .multiply = multiply_seconds - slab_writes, .write = slab_writes};
  outcome.split = split;
  outcome.resumed_fraction = resumed;

  if (job_.check) {
    Product claimed = held_;
    claimed.old_c = stored.old_c;
    // One operand of a Gram product may be a copy that came from other workers.
    if (planned().gram && !held_.a.store())
      claimed.b = held_.a.with(gram_op(held_.a.operand(), held_.b.operand()));
    // An earlier run may have had another plan, or tensor cores where this one has none.
    const Slack slack =
        resumed > 0 ? slack_of(job_.choices, plan().type, plan().shape.k) : multiplier_.slack();
    outcome.seconds.verify = time_phase(comm, observer, Phase::verify, [&] {
      outcome.verdict = check_product(team_, claimed, slack, progress_of(observer, Phase::verify));
    });
  }
  if (passed(outcome) && !held_.c.store() && checkpoint == nullptr) {
    outcome.seconds.write += time_phase(comm, observer, Phase::write, [&] {
      write_matrix(team_, held_.c, stored.c, progress_of(observer, Phase::write));
    });
  }
  if (checkpoint != nullptr) decoded_.reset();  // there is no other product
  return outcome;
}

}  // namespace gridgemm::detail
