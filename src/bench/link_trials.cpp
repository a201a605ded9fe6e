#include "bench/link_trials.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backend/cpu/loops.hpp"
#include "bench/call_time.hpp"
#include "routines/gemm/plan.hpp"

// A worker sends from its load stage and receives in its store stage. The host's end is the worker's bounce
// buffer. A device and the host can each make a route's bytes by themselves, so no other link has to bring
// them.

namespace gridgemm::detail {
namespace {

/// Known to the rank that receives, until all are merged.
struct Arrival {
  LinkTrial trial;
  void merge(const Arrival& other) {
    if (other.trial.rate > 0) trial = other.trial;
  }
};

/// This rank's part in one route. A default route, from the host to the host, is no part.
class Transfer {
 public:
  Transfer(Team& team, const Route& route, Index bytes)
      : team_(team),
        route_(route),
        bytes_(bytes),
        from_(local_worker(team, route.from)),
        to_(local_worker(team, route.to)) {}

  static Worker* local_worker(Team& team, int number) {
    const auto found = std::ranges::find(team.workers(), number, &Worker::number);
    return found == team.workers().end() ? nullptr : &*found;
  }

  [[nodiscard]] bool takes_part() const { return from_ != nullptr || to_ != nullptr; }
  [[nodiscard]] bool receives() const {
    return to_ != nullptr || (from_ != nullptr && route_.to == Route::host);
  }

  /// Makes the bytes at one end, and wipes the other.
  void prepare() const {
    if (from_ != nullptr) {
      const View source = view(from_->stage(Queue::load));
      from_->device().fill_random(Queue::comm, source, source.rows, source.cols, draw());
      if (route_.to == Route::host) std::memset(pinned(*from_), 0, bytes_);
    }
    if (to_ != nullptr) {
      to_->device().scale(Queue::comm, view(to_->stage(Queue::store)), 0);
      if (route_.from == Route::host) fill_on_host(pinned(*to_));
    }
  }

  void send() const {
    if (!takes_part()) return;
    if (route_.from == Route::host) return copy(*to_, pinned(*to_), to_->stage(Queue::store));
    if (route_.to == Route::host) return copy(*from_, from_->stage(Queue::load), pinned(*from_));
    const auto size = std::size_t(bytes_);
    std::vector<Message> outgoing;
    std::vector<Message> incoming;
    if (from_ != nullptr)
      outgoing.push_back({from_->endpoint(), route_.to, {from_->stage(Queue::load), size}});
    if (to_ != nullptr) incoming.push_back({to_->endpoint(), route_.from, {to_->stage(Queue::store), size}});
    team_.transport().exchange(outgoing, incoming);
  }

  /// On the rank that receives.
  [[nodiscard]] bool arrived_whole() const {
    std::byte* arrived = to_ == nullptr ? pinned(*from_) : pinned(*to_) + bytes_;
    if (to_ != nullptr) team_.run([&] { copy(*to_, to_->stage(Queue::store), arrived); });
    fill_on_host(team_.host_scratch());
    return std::memcmp(arrived, team_.host_scratch(), bytes_) == 0;
  }

 private:
  static std::byte* pinned(const Worker& worker) { return worker.endpoint().bounce.data(); }

  [[nodiscard]] View view(std::byte* data) const {
    return View::dense(data, Type::f64, bytes_ / size_of(Type::f64), 1, Order::column_major);
  }

  [[nodiscard]] kernels::Draw draw() const {
    return {std::uint64_t(route_.from + 1) << 32 | std::uint64_t(route_.to + 1)};
  }

  void fill_on_host(std::byte* data) const {
    const View all = view(data);
    loops::fill_random(all, all.rows, all.cols, false, draw());
  }

  void copy(const Worker& worker, const std::byte* from, std::byte* to) const {
    worker.device().copy_bytes(Queue::comm, from, to, bytes_);
  }

  Team& team_;
  Route route_;
  Index bytes_;
  Worker* from_;  ///< null unless it is this rank's
  Worker* to_;
};

/// Large enough to hide the latency, but smaller where there are many rounds or the caps are low.
Index message_bytes(Context& context, Index rounds, double seconds) {
  constexpr double bytes_checked_per_second = 512.0 * MiB;
  const Machine& machine = context.machine();
  const auto affordable = Index(seconds * bytes_checked_per_second) / rounds;
  const Index most = general_chunk({machine.memory, machine.host_memory}) / 2;
  return Index(std::bit_floor(std::uint64_t(std::clamp(affordable, smallest_chunk / 2, most))));
}

}  // namespace

std::vector<LinkTrial> try_links(Context& context, const std::vector<RouteRound>& rounds, double seconds) {
  if (rounds.empty()) return {};
  constexpr double long_enough = 0.02;
  const double duration = std::min(long_enough, seconds / 2 / double(rounds.size()));  // half is warming up
  const Index bytes = message_bytes(context, std::ssize(rounds), seconds);
  Team& team = context.team();
  team.reserve(2 * bytes);
  team.connect({team.size(), 1, team.size()});

  std::vector<Arrival> arrivals;
  for (const RouteRound& round : rounds) {
    const auto mine = std::ranges::find_if(
        round, [&](const Route& route) { return Transfer(team, route, bytes).takes_part(); });
    const Transfer transfer(team, mine == round.end() ? Route{} : *mine, bytes);
    team.run([&] { transfer.prepare(); });
    const CallTime pace = time_calls(team, duration, [&] { transfer.send(); });
    arrivals.resize(arrivals.size() + round.size());
    if (transfer.receives())
      *(arrivals.end() -
        (round.end() - mine)) = {{*mine, double(bytes) / pace.mine, transfer.arrived_whole()}};
  }
  team.comm().merge(std::span(arrivals));
  team.release();

  std::vector<LinkTrial> trials;
  for (const Arrival& arrival : arrivals) trials.push_back(arrival.trial);
  std::ranges::sort(trials, {}, &LinkTrial::route);
  return trials;
}

std::vector<Address> addresses(const Description& description) {
  std::vector<Address> all;
  for (const WorkerInfo& worker : description.workers) all.push_back({worker.rank, worker.node});
  return all;
}

}  // namespace gridgemm::detail
