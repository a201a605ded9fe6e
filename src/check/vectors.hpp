#pragma once

#include "check/site.hpp"
#include "kernels/check/steps.hpp"

// The check's vectors. They stay on the devices, and each worker holds only the entries that meet its share
// of a matrix. Entries pass through the host only where two matrices are dealt out differently.

namespace gridgemm::detail {

/// The indices that each worker holds. Any two hold the same ones, or none in common.
using Ownership = std::vector<Runs>;

/// With each index left to the first worker that has it; and how many indices there are.
Ownership once(Ownership owners);
Index count_of(const Ownership& owners);

/// Cuts an extent into stretches of which no worker holds more than `longest`. Where all matrices are dealt
/// alike and no index is held twice, each stretch has a part of every worker's share, so that none idles.
class Stretches {
 public:
  Stretches(Index extent, Index longest, std::initializer_list<const Ownership*> ownerships = {});

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index longest() const { return longest_; }
  [[nodiscard]] Ownership operator()(Ownership whole, Index number) const;

 private:
  Index longest_;
  Index count_;
  bool by_position_ = false;
};

template <class T>
struct DistributedVector {
  Ownership where;
  Index offset = 0;  ///< in each local worker's memory
  Index pages = 0;   ///< 0 for a vector that does not exist
  Index room = 0;    ///< entries for each page

  [[nodiscard]] kernels::Vector<T> at(const Site::LocalWorker& local, Index from = 0) const {
    if (pages == 0) return {};
    return {reinterpret_cast<T*>(local.memory + offset) + from, pages == 1 ? 0 : room};
  }
};

using Weights = DistributedVector<kernels::Weight>;
struct Sums : DistributedVector<kernels::Sum> {
  std::vector<bool> started;  ///< by worker; until then its entries are undefined
};

/// The most of each extent that is taken at once.
Shape stretch_lengths(const Site& site, const Claim& claim);

/// Bytes for a claim's vectors, with which the stretches are long enough. Less will do, down to 2 KiB a page.
Index check_bytes(const Shape& shape, Index pages);

/// Issues steps to a site's devices, in as few launches as it can. All calls are collective.
class Vectors {
 public:
  using LocalWorker = Site::LocalWorker;

  Vectors(Site& site, const Claim& claim) : site_(site), claim_(claim), pending_(site.locals.size()) {}

  [[nodiscard]] Site& site() const { return site_; }
  [[nodiscard]] const Claim& claim() const { return claim_; }
  [[nodiscard]] Ownership rows(Role role) const;
  [[nodiscard]] Ownership cols(Role role) const;

  /// Vectors are freed in the reverse order, by going back to what used() was.
  [[nodiscard]] Index used() const { return used_; }
  void free_from(Index used) { used_ = used; }

  template <class T>
  DistributedVector<T> make(Ownership where, Index pages, Index room) {
    return {std::move(where), take(pages * room * Index(sizeof(T))), pages, room};
  }
  Sums sums(Ownership where, Index pages, Index room) {
    return {make<kernels::Sum>(std::move(where), pages, room), std::vector<bool>(site_.workers)};
  }

  /// One entry for each page, which every worker has, and which starts as zeros.
  Sums scalars(Index pages);

  /// Adds step(local, extent) on each local worker that has entries of the vector.
  template <class T>
  void for_each(const DistributedVector<T>& vector, const auto& step) {
    for (const LocalWorker& local : site_.locals) {
      if (const Index count = vector.where[local.worker].count; count > 0 && vector.pages > 0)
        add(local, step(local, kernels::Extent{vector.pages, count}));
    }
  }

  /// Adds step(local, block, positions) for the blocks of each local worker's rows and columns of an operand.
  using BlockStep = std::function<kernels::Step(const LocalWorker&, const kernels::Pages&, const Share&)>;
  void for_each_block(Role role, const Ownership& rows, const Ownership& cols, const BlockStep& step);

  /// Adds to `to` the operand times `weights`, whose `where` counts even if they do not exist. Each worker
  /// adds the terms that it has. `how` gives the options, and `suspects` their list.
  using Suspects = DistributedVector<kernels::Suspect>;
  void multiply(Role role, const Weights& weights, Sums& to, kernels::MatVec how = {},
                const Suspects& suspects = {});

  /// Makes weights of the sums, or of ones if those do not exist, times the claim's `inner`.
  using WeighFor = std::function<kernels::Weigh(const LocalWorker&)>;
  Weights weigh(const Sums& sums, Index pages, const WeighFor& how);

  /// Zeroes what has no terms yet.
  void start(Sums& sums);

  /// Adds up the workers' parts, for the workers that `to` names.
  void complete(Sums& sums, const Ownership& to);

  /// Its two halves, for one page. The entries are from `range`, on every rank.
  std::vector<kernels::Sum> gather(Sums& sums, const Runs& range);
  void scatter(const std::vector<kernels::Sum>& entries, const Runs& range, Sums& sums, const Ownership& to);
  static Runs hull(const Ownership& owners);

  /// These wait.
  void download(const LocalWorker& local, const void* from, void* to, Index bytes);
  void upload(const LocalWorker& local, const void* from, void* to, Index bytes);

  void add(const LocalWorker& local, const kernels::Step& step) {
    pending_[&local - site_.locals.data()].push_back(step);
  }

  /// Launches what has been added; from now on at that pace, if one is given. See kernels::CheckSteps.
  void flush();
  void set_pace(double bytes_per_second) { pace_ = bytes_per_second; }

 private:
  Index take(Index bytes);

  Site& site_;
  Claim claim_;
  std::vector<std::vector<kernels::Step>> pending_;
  Index used_ = 0;
  double pace_ = 0;
};

/// Some rows of the operands, or with `down` some columns, each on its own page.
class ChosenLines {
 public:
  ChosenLines(Vectors& vectors, std::span<const kernels::Suspect> lines, bool down = false);

  [[nodiscard]] const Vectors::Suspects& list() const { return list_; }

  /// Their entries at those indices, on the workers that own them, and zeros on the others. `all` takes them
  /// in.
  Sums fetch(Role role, const Ownership& where, Index room, const Sums& all = {});

 private:
  Vectors& vectors_;
  Vectors::Suspects list_;
  Index first_;
  Index last_;
  bool down_;
};

/// What some Judging steps find, on all workers.
class Inquiry {
 public:
  struct Result {
    kernels::Assessment worst;
    Index page = 0;
    Index index = 0;  ///< in the whole vector
    bool again = false;
    bool uneven = false;
    bool unjudged = false;
    void merge(const Result& other);
  };

  explicit Inquiry(Vectors& vectors) : vectors_(vectors), findings_(vectors.scalars(1)) {}

  [[nodiscard]] kernels::Findings* findings(const Site::LocalWorker& local) const {
    return reinterpret_cast<kernels::Findings*>(findings_.at(local).data);
  }

  /// Launches judge(local, extent) for those entries, of which no two workers have the same.
  void start(const Ownership& where, Index pages, const auto& judge) {
    where_ = where;
    for (const Site::LocalWorker& local : vectors_.site().locals) {
      const kernels::Extent extent{pages, where[local.worker].count};
      auto step = judge(local, extent);
      auto* report = reports_.emplace_back(reinterpret_cast<kernels::Report*>(vectors_.site().pinned(local)));
      *report = {.worst = {.share = HUGE_VAL}};  // so that steps that did not run pass nothing
      if (extent.count > 0)
        vectors_.add(local, kernels::Judging<decltype(step)>{extent, step, findings(local)});
      vectors_.add(local, kernels::Publish<decltype(step)>{{1, 1}, step, findings(local), report});
    }
    vectors_.flush();
  }

  /// Waits, and gives all ranks the same.
  Result finish();

 private:
  Vectors& vectors_;
  Sums findings_;
  Ownership where_;
  std::vector<kernels::Report*> reports_;
};

}  // namespace gridgemm::detail
