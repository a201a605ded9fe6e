#pragma once

#include "routines/gemm/planner/planner.hpp"

// What the planner minimises: predicted seconds, and a price on what the prediction leaves out.

namespace gridgemm::detail {

/// The factor on a plan's time for exchanging `words` per worker, where `least` is the lower bound. A network
/// is shared with other jobs, and its rate is the least certain of a machine's figures.
double traffic_surcharge(double words, double least, bool one_node);

/// Seconds around a product on files: reading and writing what is resident, and the check's pass over what is
/// not.
struct FilePhases {
  double read = 0;
  double verify = 0;
  double write = 0;
};

/// A Gram product reads its one input once.
FilePhases predict_file_phases(Plan plan, int workers, Machine machine, bool gram = false);

/// Scores the plans that share one plan's layouts and residences.
class Scorer {
 public:
  Scorer(const Plan& plan, bool from_files, int workers, const Machine& machine);

  [[nodiscard]] double score(const Geometry& geometry, const Cost& cost) const;

 private:
  const Machine& machine_;
  double least_words_;
  bool one_node_;
  double depth_bytes_ = 0;  ///< of a layer's part of one row of A
  double a_words_ = 0;      ///< that a worker receives for each column of blocks, at most
  double b_words_ = 0;      ///< and for each row of blocks
  double c_words_ = 0;
  double modest_scratch_ = 16 * MiB;  ///< beside the shares; more must buy time
  double file_seconds_ = 0;           ///< before and after the product
  double leaning_ = 1;                ///< a factor on the product's time
};

}  // namespace gridgemm::detail
