#pragma once

#include "driver/context.hpp"
#include "driver/multiplier.hpp"

namespace gridgemm::detail {

class ProductCheck;

/// Takes products of one plan from the matrices that a front gives, in any layouts, memories or files, to the
/// result: place, multiply, check and commit. All calls are collective.
class Driver {
 public:
  /// What a job adds to a product. Its phases are then reported and timed, so start() waits for the product.
  struct Job {
    Observer observer;
    bool same_a = false;  ///< as in the last product, so it need not be placed again
    bool same_b = false;

    /// These are a checkpoint's, which stores the result itself. The first takes up earlier work, and returns
    /// its fraction.
    std::function<double(const Product& placed, const Matrix& result)> resume;
    Multiplier::Windows slabs;
  };

  /// The first two must outlive this. If c is updated where it lies, the check keeps its old values in
  /// `for_old_c`.
  Driver(Context& context, Multiplier& multiplier, bool check, Residence for_old_c = Residence::device);
  ~Driver();

  /// Issues as much as it can without waiting. The team is then busy until finish(). Bad input that is thrown
  /// on all ranks, such as too little memory, leaves c as it was.
  void start(const Product& given, std::optional<Job> job = {});

  /// A result that fails its check is not committed, and the verdict says so.
  Outcome finish();

  // A benchmark takes the steps one by one, on operands that it fills where the plan wants them.

  const Product& allocate();
  void multiply(const Progress& progress = {});
  Verdict check(const Progress& progress = {});

 private:
  [[nodiscard]] const Plan& plan() const { return multiplier_.plan(); }
  [[nodiscard]] bool gram() const { return multiplier_.outcome().gram; }
  double phase(Phase which, const std::function<void(const Progress&)>& work) const;
  void place(const Progress& progress);
  void place_operand(const Matrix& given, const Operand& planned, Matrix& placed, bool with_values,
                     const Progress& progress);
  void place_gram_operands(const Progress& progress);
  void place_c(const Progress& progress);
  void keep_old_c_apart(const Progress& progress);
  void start_multiplying();
  [[nodiscard]] Product claim() const;

  Context& context_;
  Team& team_;
  Multiplier& multiplier_;
  bool check_;
  Residence for_old_c_;
  std::optional<Job> job_;
  Product given_;
  Product placed_;  ///< each operand where the plan wants it, which may be where it was given
  Matrix old_c_;    ///< what the check reads
  std::unique_ptr<ProductCheck> beside_;  ///< a check whose first half runs beside the product
  Outcome::Seconds seconds_;
  Outcome::Split split_;
  double resumed_ = 0;
};

/// With the plan's layouts for the matrices that are in stores which suit any.
Product laid_out(Product product, const Plan& plan);

/// Waits for a product that has been started, checks it, and puts it in place. A check that fails is thrown.
/// Collective.
using Completion = std::function<Outcome()>;

/// Plans a product around the layouts of a caller's matrices, and starts it. If it is a `gram` product, its b
/// is a view of its a.
Completion start_product(Context& context, const Product& given, const Choices& choices, bool check,
                         bool gram = false);

}  // namespace gridgemm::detail
