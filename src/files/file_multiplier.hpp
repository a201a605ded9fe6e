#pragma once

#include "driver/multiplier.hpp"
#include "files/checkpoint.hpp"
#include "files/compressed.hpp"

namespace gridgemm::detail {

/// Ordinary products of one shape on the grid, from files to a file, under one plan. Their matrices are in
/// whole stores, in any layouts. All calls but the getters are collective.
class FileMultiplier {
 public:
  /// Which operands are those of the last product, and need not be read again.
  struct Repeated {
    bool a = false;
    bool b = false;
  };

  /// Plans for products like this one, whose result needs no store yet. Something else has `host_bytes` of
  /// each rank's cap. `context` and `job` must outlive this.
  FileMultiplier(Context& context, const FileProduct& job, const Product& like, Index host_bytes);

  [[nodiscard]] const Plan& plan() const { return multiplier_.plan(); }
  [[nodiscard]] const Outcome& planned() const { return multiplier_.outcome(); }

  void keep_native(const std::string& reason) { multiplier_.keep_native(reason); }

  /// Reads, multiplies and checks, and writes unless the check fails. A checkpoint has been given the output.
  Outcome run(const Product& product, const Observer& observer, Repeated repeated,
              Checkpoint* checkpoint = nullptr);

  /// Lets a checkpoint make sure that the result which it has put in place is this product's.
  void identify(const Product& product, Checkpoint& checkpoint);

 private:
  [[nodiscard]] Product laid_out(Product product) const;
  void bring_in(const Product& stored, Repeated repeated, const Observer& observer);

  Team& team_;
  const FileProduct& job_;
  Index host_bytes_;
  Multiplier multiplier_;
  std::optional<Decoded> decoded_;  ///< for all the products, once the first has begun
  Product held_;                    ///< each operand where the plan wants it: in memory, or left in its file
};

}  // namespace gridgemm::detail
