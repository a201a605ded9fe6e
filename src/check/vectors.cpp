#include "check/vectors.hpp"

#include <cstring>
#include <set>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Sum;

// Bytes for each index of a page, in the test or in recomputing a row; and for the page itself.
constexpr Index per_row = 3 * sizeof(Sum) + sizeof(float);
constexpr Index per_column = 4 * sizeof(Sum);
constexpr Index per_k = sizeof(Sum) + 2 * sizeof(kernels::Weight);
constexpr Index per_page = 2 * sizeof(Sum) + sizeof(kernels::Suspect);
constexpr Index fixed = 256;

/// Longer stretches gain nothing. The host's stay in its cache.
constexpr Index longest_stretch = Index{1} << 19;
constexpr Index longest_on_host = Index{1} << 14;

static_assert(sizeof(kernels::Findings) <= sizeof(Sum));

}  // namespace

Ownership once(Ownership owners) {
  if (owners.size() == 1) return owners;
  std::set<Index> starts;
  for (Runs& runs : owners) {
    if (runs.count == 0 || !starts.insert(runs.start).second) runs = {};
  }
  return owners;
}

Index count_of(const Ownership& owners) {
  Index count = 0;
  for (const Runs& runs : once(owners)) count += runs.count;
  return count;
}

Stretches::Stretches(Index extent, Index longest, std::initializer_list<const Ownership*> ownerships)
    : longest_(std::clamp<Index>(extent, 1, longest)), count_(ceil_div(extent, longest_)) {
  if (count_ <= 1 || ownerships.size() == 0) return;
  const Ownership& first = **ownerships.begin();
  const auto alike = [&](const Ownership* other) { return *other == first || count_of(*other) == 0; };
  by_position_ = count_of(first) == extent && once(first) == first && std::ranges::all_of(ownerships, alike);
  if (by_position_) count_ = ceil_div(std::ranges::max(first, {}, &Runs::count).count, longest_);
}

Ownership Stretches::operator()(Ownership whole, Index number) const {
  const Index from = number * longest_;
  for (Runs& runs : whole)
    runs = by_position_ ? runs.slice(from, longest_) : runs.within(from, from + longest_);
  return whole;
}

Index check_bytes(const Shape& shape, Index pages) {
  const auto cut = [](Index extent) { return std::clamp<Index>(extent, 1, longest_stretch); };
  return fixed +
         pages * (per_page + per_row * cut(shape.m) + per_column * cut(shape.n) + per_k * cut(shape.k));
}

// Rows and columns go first, as each further stretch of them reads an operand again.
Shape stretch_lengths(const Site& site, const Claim& claim) {
  Index left = (site.room - fixed) / claim.pages_of(Role::c) - per_page;
  const auto take = [&](Index extent, Index bytes, Index most) {
    const Index length = std::clamp<Index>(std::min(extent, most / bytes), 1, longest_stretch);
    left -= length * bytes;
    return length;
  };
  const Index deepest = std::min({claim.shape.k, site.longest_k,
                                  site.locals.front().device->is_host() ? longest_on_host : longest_stretch});
  const Index for_k = std::min(per_k * std::max<Index>(deepest, 1), left / 4);
  const Index for_m = std::min(per_row * std::max<Index>(claim.shape.m, 1), (left - for_k) / 2);
  const Index n = take(claim.shape.n, per_column, left - for_k - for_m);
  const Index m = take(claim.shape.m, per_row, left - for_k);
  return {m, n, take(deepest, per_k, left)};
}

Ownership Vectors::rows(Role role) const {
  Ownership owners(site_.workers);
  for (int worker = 0; worker < site_.workers; ++worker) owners[worker] = site_.owned(role, worker).rows;
  return owners;
}

Ownership Vectors::cols(Role role) const {
  Ownership owners(site_.workers);
  for (int worker = 0; worker < site_.workers; ++worker) owners[worker] = site_.owned(role, worker).cols;
  return owners;
}

Index Vectors::take(Index bytes) {
  const Index offset = std::exchange(used_, used_ + round_up(bytes, sizeof(double)));
  if (used_ > site_.room) throw failure("internal error: the check's vectors do not fit");
  return offset;
}

Sums Vectors::scalars(Index pages) {
  Sums result = sums(Ownership(site_.workers, Runs::range(0, 1)), pages, 1);
  start(result);
  return result;
}

void Vectors::for_each_block(Role role, const Ownership& rows, const Ownership& cols, const BlockStep& step) {
  for (const LocalWorker& local : site_.locals) {
    const Share part{rows[local.worker], cols[local.worker]};
    if (part.elements() == 0) continue;
    site_.for_each_block(local, role, part, [&](const kernels::Pages& block, const Share& positions) {
      add(local, step(local, block, positions));
      if (site_.streams(role)) flush();
    });
  }
}

void Vectors::multiply(Role role, const Weights& weights, Sums& to, kernels::MatVec how,
                       const Suspects& suspects) {
  if (to.pages == 0) return;
  const auto step = [&](const LocalWorker& local, const kernels::Pages& block, const Share& positions) {
    const Runs& lines = how.down ? positions.cols : positions.rows;
    const Index count = to.where[local.worker].count;
    kernels::MatVec product = how;
    product.adds = to.started[local.worker];
    to.started[local.worker] = true;
    if (!product.adds && lines.count < count) {
      add(local, kernels::Clear{{to.pages, count}, to.at(local)});
      product.adds = true;
    }
    // A worker that had no terms in the products before has this one straight after its weights.
    const auto& before = pending_[&local - site_.locals.data()];
    if (before.empty() || !std::holds_alternative<kernels::MatVec>(before.back()))
      product.independent = false;
    product.pages = to.pages;
    product.count = lines.count;
    product.matrix = block;
    product.weights = weights.at(local, (how.down ? positions.rows : positions.cols).start);
    product.sums = to.at(local, lines.start);
    product.suspects = suspects.at(local).data;
    return product;
  };
  for_each_block(role, how.down ? weights.where : to.where, how.down ? to.where : weights.where, step);
}

Weights Vectors::weigh(const Sums& sums, Index pages, const WeighFor& how) {
  Weights weights = make<kernels::Weight>(sums.where, pages, sums.room);
  const auto step = [&](const LocalWorker& local, const kernels::Pages& inner, const Runs& positions) {
    kernels::Weigh weighing = how(local);
    weighing.pages = pages;
    weighing.count = positions.count;
    weighing.sums = sums.at(local, positions.start);
    weighing.weights = weights.at(local, positions.start);
    weighing.totals = weighing.totals.from(positions.start);
    weighing.inner = inner;
    return weighing;
  };
  if (claim_.has(Role::inner)) {
    for_each_block(Role::inner, rows(Role::inner), sums.where,
                   [&](const LocalWorker& local, const kernels::Pages& block, const Share& at) {
                     return step(local, block, at.cols);
                   });
  } else {
    for_each(weights, [&](const LocalWorker& local, kernels::Extent all) {
      return step(local, {}, Runs::range(0, all.count));
    });
  }
  return weights;
}

void Vectors::start(Sums& sums) {
  for (const LocalWorker& local : site_.locals) {
    const Index count = sums.where[local.worker].count;
    if (!sums.started[local.worker] && count * sums.pages > 0)
      add(local, kernels::Clear{{sums.pages, count}, sums.at(local)});
    sums.started[local.worker] = true;
  }
}

void Vectors::complete(Sums& sums, const Ownership& to) {
  if (sums.pages == 0) return;
  if (sums.where == to && once(to) == to) return start(sums);
  const Runs range = hull(sums.where);
  for (Index page = 0; page < sums.pages; ++page) {
    Sums one = sums;
    one.offset += page * sums.room * Index(sizeof(Sum));
    one.pages = 1;
    scatter(gather(one, range), range, one, to);
  }
  sums.where = to;
  sums.started.assign(site_.workers, true);
}

Runs Vectors::hull(const Ownership& owners) {
  Index first = std::numeric_limits<Index>::max();
  Index end = 0;
  for (const Runs& runs : owners) {
    if (runs.count == 0) continue;
    first = std::min(first, runs.start);
    end = std::max(end, runs[runs.count - 1] + 1);
  }
  return end == 0 ? Runs{} : Runs::range(first, end - first);
}

std::vector<Sum> Vectors::gather(Sums& sums, const Runs& range) {
  std::vector<Sum> all(range.count);
  std::vector<Sum> own;
  flush();
  for (const LocalWorker& local : site_.locals) {
    const Runs& runs = sums.where[local.worker];
    if (!sums.started[local.worker]) continue;
    own.resize(runs.count);
    download(local, sums.at(local).data, own.data(), runs.count * Index(sizeof(Sum)));
    for (Index i = 0; i < runs.count; ++i) all[runs[i] - range.start].merge(own[i]);
  }
  if (site_.comm != nullptr) site_.comm->merge(std::span(all));
  return all;
}

void Vectors::scatter(const std::vector<Sum>& entries, const Runs& range, Sums& sums, const Ownership& to) {
  std::vector<Sum> own;
  sums.where = to;
  for (const LocalWorker& local : site_.locals) {
    const Runs& runs = to[local.worker];
    own.resize(runs.count);
    for (Index i = 0; i < runs.count; ++i) own[i] = entries[runs[i] - range.start];
    upload(local, own.data(), sums.at(local).data, runs.count * Index(sizeof(Sum)));
  }
}

void Vectors::download(const LocalWorker& local, const void* from, void* to, Index bytes) {
  flush();
  for (Index done = 0; done < bytes; done += site_.pinned_bytes) {
    const Index length = std::min(site_.pinned_bytes, bytes - done);
    std::byte* const pinned = site_.pinned(local);
    local.device->copy_bytes(site_.queue, static_cast<const std::byte*>(from) + done, pinned, length);
    site_.wait(local);
    std::memcpy(static_cast<std::byte*>(to) + done, pinned, length);
  }
}

void Vectors::upload(const LocalWorker& local, const void* from, void* to, Index bytes) {
  flush();
  for (Index done = 0; done < bytes; done += site_.pinned_bytes) {
    const Index length = std::min(site_.pinned_bytes, bytes - done);
    std::byte* const pinned = site_.pinned(local);
    std::memcpy(pinned, static_cast<const std::byte*>(from) + done, length);
    local.device->copy_bytes(site_.queue, pinned, static_cast<std::byte*>(to) + done, length);
    site_.wait(local);
  }
}

void Vectors::flush() {
  for (std::size_t i = 0; i < pending_.size(); ++i) {
    if (!pending_[i].empty())
      site_.locals[i].device->check(site_.queue, {std::exchange(pending_[i], {}), pace_});
  }
}

ChosenLines::ChosenLines(Vectors& vectors, std::span<const kernels::Suspect> lines, bool down)
    : vectors_(vectors),
      list_(vectors.make<kernels::Suspect>({}, 1, std::ssize(lines))),
      first_(std::ranges::min(lines, {}, &kernels::Suspect::row).row),
      last_(std::ranges::max(lines, {}, &kernels::Suspect::row).row),
      down_(down) {
  for (const Site::LocalWorker& local : vectors.site().locals)
    vectors.upload(local, lines.data(), list_.at(local).data, Index(lines.size_bytes()));
}

Sums ChosenLines::fetch(Role role, const Ownership& where, Index room, const Sums& all) {
  Sums sums = vectors_.sums(where, list_.room, room);
  vectors_.start(sums);
  Ownership lines = down_ ? vectors_.cols(role) : vectors_.rows(role);
  for (Runs& runs : lines) runs = runs.within(first_, last_ + 1);
  const auto step = [&](const Site::LocalWorker& local, const kernels::Pages& block, const Share& positions) {
    const Runs& entries = down_ ? positions.rows : positions.cols;
    return kernels::Fetch{{sums.pages, entries.count},
                          block,
                          lines[local.worker].at(down_ ? positions.cols : positions.rows),
                          down_,
                          list_.at(local).data,
                          sums.at(local, entries.start),
                          all.at(local)};
  };
  vectors_.for_each_block(role, down_ ? where : lines, down_ ? lines : where, step);
  return sums;
}

// Ties go to the first entry, so that the order of merging does not matter.
void Inquiry::Result::merge(const Result& other) {
  const bool any_again = again || other.again;
  const bool any_uneven = uneven || other.uneven;
  const bool any_unjudged = unjudged || other.unjudged;
  if (std::tuple(other.worst.share, page, index) > std::tuple(worst.share, other.page, other.index))
    *this = other;
  again = any_again;
  uneven = any_uneven;
  unjudged = any_unjudged;
}

Inquiry::Result Inquiry::finish() {
  Site& site = vectors_.site();
  Result result;
  for (std::size_t i = 0; const Site::LocalWorker& local : site.locals) {
    site.wait(local);
    kernels::Report report = *reports_[i++];
    if (std::isnan(report.worst.share)) report.worst.share = HUGE_VAL;
    const Runs& own = where_[local.worker];
    const auto [page, at] = std::div(report.findings.position(), std::max<Index>(own.count, 1));
    result.merge({report.worst, page, own[at], report.findings.again != 0, report.findings.uneven != 0,
                  report.findings.unjudged != 0});
  }
  if (site.comm != nullptr) site.comm->merge(std::span(&result, 1));
  return result;
}

}  // namespace gridgemm::detail
