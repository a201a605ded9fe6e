#pragma once

#include "driver/context.hpp"
#include "io/output.hpp"
#include "routines/gemm/plan.hpp"
#include "runtime/matrix.hpp"

namespace gridgemm::detail {

/// An operand or a result of one of a chain's products.
struct Term {
  Matrix matrix;
  std::string name;                    ///< its formula
  bool intermediate = false;           ///< otherwise it is the user's, in a whole store, and stays there
  std::string fingerprint;             ///< of an intermediate, where its product was checked
  std::shared_ptr<OutputMatrix> file;  ///< of an intermediate that is in one; it is never committed
};

/// Where temporary files go: into hidden folders beside this output, which could be written so.
struct Spill {
  std::string output;
  Writing writing;
};

/// Makes a chain's intermediates, and moves them between devices, hosts and temporary files. Each is freed
/// with its last owner. All but the getters are collective, and moves need staging.
class Intermediates {
 public:
  /// Something else has `host_bytes` of each rank's cap. `context` must outlive this.
  Intermediates(Context& context, Spill spill, Index host_bytes);
  Intermediates(const Intermediates&) = delete;
  Intermediates& operator=(const Intermediates&) = delete;

  /// With undefined values.
  std::shared_ptr<Term> make(std::string name, const Operand& where, Type type);

  /// Those that are on the devices or the hosts, oldest first.
  [[nodiscard]] std::vector<Term*> in_memory() const;

  /// What these take of each worker's memory, and what they leave.
  [[nodiscard]] static Footprint bytes(const std::vector<Term*>& terms);
  [[nodiscard]] Machine machine_without(const Footprint& taken) const;

  /// Gives it that residence and layout. If memory runs out, it is as it was.
  void move(Term& term, const Operand& where);
  void move_to_file(Term& term);

  /// From the devices to the hosts, if it leaves them half of what they have; otherwise to a file.
  void evict(Term& term);

  /// Whether move() would have nothing to copy.
  [[nodiscard]] static bool lies_as(const Term& term, const Operand& where);

 private:
  Term allocate(const Operand& where, Type type);

  Context& context_;
  Spill spill_;
  Machine machine_;
  std::vector<std::weak_ptr<Term>> terms_;
  Handle<int> discarding_;
};

/// What a matrix that lies so takes of each worker's memory.
Footprint share_bytes(const Operand& operand, Type type);

}  // namespace gridgemm::detail
