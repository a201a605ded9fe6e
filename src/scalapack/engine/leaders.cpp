#include "scalapack/engine/leaders.hpp"

#include <cmath>
#include <set>

#include "driver/copy.hpp"
#include "driver/gram.hpp"
#include "driver/requests.hpp"

namespace gridgemm::detail::scalapack {
namespace {

/// Of `count` ranks that are `step` apart in the list, if they have one at all.
Spread spread_of(const std::vector<int>& ranks, int count, int step) {
  const auto offset = [&](int i) { return i < count ? ranks[std::size_t(i) * step] - ranks[0] : 1; };
  int inner = 1;
  while (inner < count && offset(inner) == inner * offset(1)) ++inner;
  return {inner, offset(1), offset(inner)};
}

/// The squarest that has them row by row. There is one if all GPUs have as many ranks, in the same order on
/// each node.
std::optional<Distribution> grid_of(const std::vector<int>& ranks) {
  const auto count = int(ranks.size());
  for (auto rows = int(std::sqrt(count)); rows > 0; --rows) {
    const int cols = count / rows;
    const Distribution grid{Axis::cyclic(rows, 1, rows), Axis::cyclic(cols, 1, cols),
                            spread_of(ranks, rows, cols), spread_of(ranks, cols, 1), ranks[0]};
    bool fits =
        rows * cols == count && rows % grid.row_spread.inner == 0 && cols % grid.col_spread.inner == 0;
    for (int i = 0; fits && i < count; ++i)
      fits = grid.worker(i / cols, i % cols) == ranks[i] && grid.share(ranks[i]).elements() == 1;
    if (fits) return grid;
  }
  return std::nullopt;
}

}  // namespace

std::vector<int> first_on_each_gpu(const Description& hardware) {
  std::vector<int> ranks;
  std::set<std::pair<int, std::string>> seen;
  for (const WorkerInfo& worker : hardware.workers) {
    if (seen.emplace(worker.node, worker.uuid).second) ranks.push_back(worker.rank);
  }
  return ranks;
}

std::unique_ptr<Leaders> Leaders::of(Context& all, const std::vector<int>& ranks) {
  const auto grid = grid_of(ranks);
  if (!grid) return nullptr;
  std::unique_ptr<Leaders> leaders(new Leaders(all, *grid));
  const int rank = all.comm().rank();
  const bool leads = std::ranges::binary_search(ranks, rank);
  MPI_Comm side = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(all.comm().get(), leads ? 0 : 1, rank, &side), "MPI_Comm_split");
  const Handle<MPI_Comm*> owned(&side, MPI_Comm_free);
  Options options = all.options();
  options.devices = {all.description().workers.at(rank).device};
  try {
    all.comm().agree([&] {
      if (leads) leaders->own_ = std::make_unique<Context>(side, options);
    });
  } catch (const Error&) {
    return nullptr;
  }
  return leaders;
}

/// An error that all leaders share is thrown on all ranks.
void Leaders::on_leaders(const std::function<void(Context&)>& work) {
  std::optional<Error> shared;
  try {
    if (own_) work(*own_);
  } catch (const Error& error) {
    if (!error.on_all_ranks()) throw;
    shared = error;
  }
  if (all_.comm().max(Index{shared ? 1 : 0}) > 0) all_.comm().throw_everywhere(shared, grid_.base);
}

Leaders::Gathered Leaders::room_for(const Matrix& given) {
  const auto axis = [](Index extent, int procs) {
    constexpr Index tile = 512;
    return Axis::cyclic(extent, std::min(tile, ceil_div(extent, procs)), procs);
  };
  Distribution layout = grid_;
  layout.rows = axis(given.rows(), grid_.rows.procs);
  layout.cols = axis(given.cols(), grid_.cols.procs);

  Gathered room;
  View share = View::dense(nullptr, given.type(), 0, 0, given.order());
  on_leaders([&](Context& own) {
    const Operand operand{Distribution::row_by_row(layout.rows, layout.cols), Residence::device,
                          given.order()};
    room.among_leaders = own.allocate(operand, given.type());
    share = room.among_leaders.shares().front();
  });
  room.among_all =
      Matrix::wrap({layout, Residence::device, given.order()}, given.type(), all_.comm().rank(), {share});
  return room;
}

/// With undefined values, unless it is the matrix itself. Moves between ranks are checked from there, which
/// spares reading a host array twice.
Matrix Leaders::on_own_device(const Matrix& given) {
  return given.residence() == Residence::device ? given : allocate_like(all_.team(), given);
}

Leaders::Gathered Leaders::gather(const Matrix& given, bool check) {
  Gathered room = room_for(given);
  const Matrix near = on_own_device(unconjugated(given));
  if (given.residence() != Residence::device) copy_matrix(all_, unconjugated(given), near);
  move_matrix(all_, near, room.among_all, check);
  if (given.operand().conjugate) room.among_leaders = room.among_leaders.conjugated();
  return room;
}

std::optional<Outcome> Leaders::multiply(const Product& given, const Choices& choices, bool check) {
  all_.requests().wait_until_idle();
  const bool gram = is_gram(all_.comm(), given);
  Outcome outcome;
  Gathered c;
  Matrix near;
  try {
    c = given.beta == 0.0 ? room_for(given.c) : gather(given.c, check);
    const Matrix a = gather(given.a, check).among_leaders;
    const Matrix b =
        gram ? a.with(gram_op(given.a.operand(), given.b.operand())) : gather(given.b, check).among_leaders;
    on_leaders([&](Context& own) {
      outcome = own.requests().run({given.alpha, a, b, given.beta, {}, c.among_leaders}, choices, check);
    });
    near = on_own_device(given.c);
  } catch (const Error& error) {
    if (!lacks_memory(error)) throw;
    if (own_) own_->release();
    return std::nullopt;
  }
  move_matrix(all_, c.among_all, near, check);
  if (given.c.residence() != Residence::device) copy_matrix(all_, near, given.c);
  return outcome;
}

}  // namespace gridgemm::detail::scalapack
