#pragma once

#include "files/inputs.hpp"

namespace gridgemm::detail {

/// The outcome of a job on files, from those of its parts. The plan that it shows is the first part's.
class JobOutcome {
 public:
  /// The arguments must outlive this.
  JobOutcome(const FileInputs& inputs, const Observer& observer);

  /// Tells the observer, the first time.
  void planned(const Outcome& part);

  /// `where` goes before the fault of a check that has failed.
  void add(const Outcome& part, const std::string& where = "");

  /// Time that belongs to no part.
  void add_reading(double seconds) { reading_ += seconds; }

  [[nodiscard]] Outcome outcome() const { return as_whole(total_.value_or(Outcome{})); }

 private:
  [[nodiscard]] Outcome as_whole(Outcome part) const;

  const FileInputs& inputs_;
  const Observer& observer_;
  Shape largest_;
  Index pages_ = 0;
  double operations_ = 0;  ///< without B, one multiplication for each entry
  double entries_ = 0;     ///< of all the products
  double entries_done_ = 0;
  double reading_ = 0;
  bool told_ = false;
  std::optional<Outcome> total_;
};

}  // namespace gridgemm::detail
