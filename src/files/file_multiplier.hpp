#pragma once

#include "driver/pipeline.hpp"
#include "files/checkpoint.hpp"
#include "files/compressed.hpp"

namespace gridgemm::detail {

/// What the planner is asked about a product of whole files.
Problem problem_of(const Product& product, const FileProduct& job, bool gram);

/// Whether reading an operand decodes chunks.
bool decodes(const Product& product);

/// Plans a batch's products from files to a file, and takes each through the driver, with what only files
/// need: the decoding of compressed inputs, and checkpoints. All calls but the getters are collective.
class FileMultiplier {
 public:
  /// The result needs no store yet. Something else has `host_bytes` of each rank's cap. `context`, `job` and
  /// the batch must outlive this.
  FileMultiplier(Context& context, const FileProduct& job, const GridProducts& products, Index host_bytes);

  [[nodiscard]] const Plan& plan() const { return multiplier_.plan(); }
  [[nodiscard]] const Outcome& planned() const {
    return pipeline_ ? pipeline_->planned() : multiplier_.outcome();
  }

  void keep_native(const std::string& reason) { multiplier_.keep_native(reason); }

  /// Reads, multiplies and checks, and writes unless the check fails. A checkpoint has been given the output.
  /// The products run in order.
  Outcome run(Index number, const Observer& observer, Checkpoint* checkpoint = nullptr);

  /// Lets a checkpoint make sure that the result which it has put in place is this product's.
  void identify(Checkpoint& checkpoint);

 private:
  const Communicator& comm_;
  const FileProduct& job_;
  GridProducts products_;
  Index host_bytes_;
  Multiplier multiplier_;
  std::optional<Decoded> decoded_;  ///< for all the products, once the first has begun
  Driver driver_;
  std::optional<Pipeline> pipeline_;  ///< runs in place of those two
};

}  // namespace gridgemm::detail
