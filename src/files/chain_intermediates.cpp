#include "files/chain_intermediates.hpp"

#include "driver/copy.hpp"
#include "routines/gemm/planner/fixed_layouts.hpp"

namespace gridgemm::detail {

Footprint share_bytes(const Operand& operand, Type type) {
  return share_bytes(Plan{.type = type, .c = {operand.layout, operand.residence, operand.order}});
}

Intermediates::Intermediates(Context& context, Spill spill, Index host_bytes)
    : context_(context),
      spill_(std::move(spill)),
      machine_(context.machine()),
      discarding_(context.team().on_lone_error([this](const std::exception& /*error*/) {
        for (const auto& known : terms_) {
          if (const auto term = known.lock(); term && term->file) term->file->discard();
        }
      })) {
  machine_.memory -= context.team().held_bytes();
  machine_.host_memory -= ceil_div(host_bytes, context.comm().min(std::ssize(context.team().workers())));
}

Term Intermediates::allocate(const Operand& where, Type type) {
  if (where.residence != Residence::file)
    return {Matrix::allocate(context_.team(), {where.layout, where.residence, Order::row_major}, type)};
  const Folding folding = Folding::of({where.layout.rows.extent, where.layout.cols.extent});
  const auto file = OutputMatrix::create(context_.comm(), spill_.output, folding, type, spill_.writing);
  return {.matrix = Matrix::in_store(file, where.layout), .file = file};
}

std::shared_ptr<Term> Intermediates::make(std::string name, const Operand& where, Type type) {
  auto term = std::make_shared<Term>(allocate(where, type));
  term->name = std::move(name);
  term->intermediate = true;
  std::erase_if(terms_, [](const std::weak_ptr<Term>& known) { return known.expired(); });
  terms_.push_back(term);
  return term;
}

std::vector<Term*> Intermediates::in_memory() const {
  std::vector<Term*> found;
  for (const auto& known : terms_) {
    if (const auto term = known.lock(); term && !term->file) found.push_back(term.get());
  }
  return found;
}

Footprint Intermediates::bytes(const std::vector<Term*>& terms) {
  Footprint total;
  for (const Term* term : terms) {
    const Footprint own = share_bytes(term->matrix.operand(), term->matrix.type());
    total = {total.device + own.device, total.host + own.host};
  }
  return total;
}

Machine Intermediates::machine_without(const Footprint& taken) const {
  Machine machine = machine_;
  machine.memory -= taken.device;
  machine.host_memory -= taken.host;
  return machine;
}

bool Intermediates::lies_as(const Term& term, const Operand& where) {
  return term.matrix.residence() == where.residence &&
         (term.file || same_placement(term.matrix.layout(), where.layout));
}

void Intermediates::move(Term& term, const Operand& where) {
  if (lies_as(term, where)) return;
  const Term moved = allocate(where, term.matrix.type());
  const Term old = term;
  // From here on, an error that ends the job finds the new file.
  term.file = moved.file ? moved.file : old.file;
  copy_matrix(context_, old.matrix, moved.matrix);
  if (moved.file) moved.file->flush();
  term.matrix = moved.matrix;
  term.file = moved.file;
}

void Intermediates::move_to_file(Term& term) { move(term, {term.matrix.layout(), Residence::file}); }

void Intermediates::evict(Term& term) {
  const Operand on_host{term.matrix.layout(), Residence::host, term.matrix.order()};
  const Index staging = (ring_chunks + bounce_chunks + check_chunks) * context_.team().chunk();
  const Index room = machine_without(bytes(in_memory())).host_memory - staging;
  const bool fits = share_bytes(on_host, term.matrix.type()).host <= room / 2;
  term.matrix.residence() == Residence::device&& fits ? move(term, on_host) : move_to_file(term);
}

}  // namespace gridgemm::detail
