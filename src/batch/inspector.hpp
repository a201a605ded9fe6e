#pragma once

#include "backend/page_kernels.hpp"
#include "engine/team.hpp"
#include "verify/tolerance.hpp"

namespace gridgemm::detail {

/// Checks the steps of one worker's tiles on its device, without the other workers. What a screen cannot
/// clear goes to check_product, on a team of that worker alone. It reports through the worker's bounce
/// buffer, so no collective may come between a call and the next settle().
class Inspector {
 public:
  /// Where the steps that follow are, for messages.
  struct Place {
    std::string batch;  ///< its name, if it has one
    Runs pages;
    Index row = 0;
    Index col = 0;
  };

  /// c = alpha * a * b + beta * old_c. Of these, `a` and `old_c` may have picked rows if nothing is judged.
  struct Step {
    Scalar alpha;
    kernels::Pages a;
    kernels::Pages b;
    Scalar beta;
    kernels::Pages old_c;
    kernels::Pages c;
    Index first_page = 0;  ///< of the place's
    bool judged = true;    ///< otherwise, what the screen cannot clear only sets doubts()
  };

  Inspector(Team& team, Worker& worker, const Tolerance& tolerance)
      : team_(team), worker_(worker), tolerance_(tolerance) {}

  /// The most pages in a step, and the memory that it may take besides the step's workspace.
  static Index most_pages(Index chunk);
  static Index device_bytes(Index chunk);
  static Index host_bytes(Index chunk);

  /// A word of the bounce buffer that it leaves to others.
  static Index* spare_word(const Worker& worker) {
    return reinterpret_cast<Index*>(worker.endpoint().bounce.data());
  }

  void move_to(Place place) { place_ = std::move(place); }

  /// These follow the work on the compute queue. Before settle() there are a few audits and one screen at
  /// most.
  void audit(const kernels::Gathering& work, const char* what);
  void audit(const kernels::Totalling& work);
  void screen(const Step& step, std::byte* workspace);

  /// Waits for them, and adds what they found to the verdict.
  void settle();

  [[nodiscard]] const Verdict& verdict() const { return verdict_; }
  [[nodiscard]] bool doubts() const { return doubts_; }

 private:
  struct Audit {
    const char* what;
    Index rows;
    Index cols;
  };

  Index* next_fault(const char* what, const kernels::Pages& to);
  [[nodiscard]] double* residuals() const;
  void judge(const Step& step, Index page);
  void fail(Index page, const std::string& fault);

  Team& team_;
  Worker& worker_;
  Tolerance tolerance_;  ///< of the whole verdict; a step with a shorter k has a smaller one
  Place place_;
  std::vector<Audit> audits_;
  std::optional<Step> step_;
  Verdict verdict_;
  bool doubts_ = false;
  std::array<Handle<Index>, 2> charges_;
  std::unique_ptr<Team> alone_;
};

}  // namespace gridgemm::detail
