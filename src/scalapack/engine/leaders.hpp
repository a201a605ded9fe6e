#pragma once

#include "driver/context.hpp"
#include "runtime/product.hpp"

namespace gridgemm::detail::scalapack {

/// The lowest rank on each GPU, in order. Each rank has one worker.
std::vector<int> first_on_each_gpu(const Description& hardware);

/// Some ranks of a context, which multiply for all. Processes take turns on a GPU, so dividing a product
/// among those that share one gains nothing, and each wait for it costs a turn of them all. So all ranks
/// bring their shares to the GPUs, and one for each GPU multiplies. NCCL can join those. All calls are
/// collective.
class Leaders {
 public:
  /// Null if the ranks, which are in order, form no grid, or if they cannot start. `all` must outlive it.
  static std::unique_ptr<Leaders> of(Context& all, const std::vector<int>& ranks);

  /// Of a caller's matrices, none of which is empty. Nothing, and C is as it was, if the leaders have no
  /// room. Only on leaders is the outcome filled in.
  std::optional<Outcome> multiply(const Product& given, const Choices& choices, bool check);

 private:
  /// One matrix on the leaders' devices, as each context knows it. Only leaders have the second.
  struct Gathered {
    Matrix among_all;
    Matrix among_leaders;
  };

  Leaders(Context& all, const Distribution& grid) : all_(all), grid_(grid) {}
  void on_leaders(const std::function<void(Context&)>& work);
  Gathered room_for(const Matrix& given);
  Gathered gather(const Matrix& given, bool check);
  Matrix on_own_device(const Matrix& given);

  Context& all_;
  Distribution grid_;  ///< of the leaders among all ranks; its extents and tiles mean nothing
  std::unique_ptr<Context> own_;
};

}  // namespace gridgemm::detail::scalapack
