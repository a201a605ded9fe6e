#pragma once

#include <map>
#include <set>
#include <string>

#include "scalapack/engine/engine.hpp"

namespace gridgemm::detail::scalapack {

/// What `summary=true` prints of one rank's calls.
class Summary {
 public:
  /// `routine` is such as "pdgemm". There is no `call` if its arguments could not be read. A call that was
  /// taken has no `why_not`, and if it multiplied nothing, no `outcome` either.
  void add(const std::string& routine, const std::optional<Call>& call, const ProcessGrid& grid,
           const Answer& answer, double seconds);

  /// Of a program that ran for so long.
  [[nodiscard]] std::string text(const std::string& program, double seconds) const;

 private:
  struct Total {
    Index calls = 0;
    double seconds = 0;
    double operations = 0;
  };
  struct Calls {
    Index taken = 0;
    Index passed_on = 0;
  };
  using Totals = std::map<std::string, Total>;

  Totals routines_;
  Totals reasons_;
  Totals maths_;
  std::map<std::pair<double, std::string>, Total, std::greater<>> largest_;  ///< by a call's operations
  std::set<std::string> hardware_;
  Calls of_gemm_;
  Calls of_others_;
  Total all_;
  double seconds_to_start_ = 0;
};

}  // namespace gridgemm::detail::scalapack
