#include "scalapack/engine/engine.hpp"

#include <map>

#include "core/clock.hpp"
#include "scalapack/engine/products.hpp"

namespace gridgemm::detail::scalapack {
namespace {

/// A grid's context, or else why it has none.
struct Started {
  std::optional<Context> context;
  std::optional<Error> error;
  int sharers = 1;  ///< ranks to a GPU
  std::unique_ptr<Leaders> leaders;

  void start(MPI_Comm comm, const Options& options) {
    const Description& hardware = context.emplace(comm, options).description();
    if (hardware.backend != "cuda") return;
    const std::vector<int> first = first_on_each_gpu(hardware);
    sharers = int(ceil_div(hardware.ranks, std::ssize(first)));
    // A leader needs the memory of several ranks, and a transport of its own.
    if (sharers > 1 && !options.memory && !options.host_memory &&
        options.transport == TransportKind::automatic)
      leaders = Leaders::of(*context, first);
  }
};

/// It is made at first use, and lives as long as the communicator does. BLACS reuses its own context numbers,
/// so those cannot be the key.
Started& started_on(MPI_Comm comm, const Options& options, double& seconds) {
  using ByBackend = std::map<BackendKind, Started>;
  static const int key = [] {
    const auto destroy = [](MPI_Comm /*comm*/, int /*key*/, void* value, void* /*extra*/) {
      delete static_cast<ByBackend*>(value);
      return MPI_SUCCESS;
    };
    int made = MPI_KEYVAL_INVALID;
    check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destroy, &made, nullptr),
              "MPI_Comm_create_keyval");
    return made;
  }();
  void* value = nullptr;
  int found = 0;
  check_mpi(MPI_Comm_get_attr(comm, key, static_cast<void*>(&value), &found), "MPI_Comm_get_attr");
  if (found == 0) check_mpi(MPI_Comm_set_attr(comm, key, value = new ByBackend), "MPI_Comm_set_attr");
  const auto [place, is_new] = static_cast<ByBackend*>(value)->try_emplace(options.backend);
  Started& started = place->second;
  if (!is_new) return started;

  const Stopwatch watch;
  try {
    started.start(comm, options);
  } catch (const Error& error) {
    if (!error.on_all_ranks()) throw;
    started.error = error;  // such as a GPU that admits one process, or is full
  }
  seconds = watch.seconds();
  return started;
}

Answer offer(MPI_Comm grid_ranks, const Call& call, const ProcessGrid& grid, const Settings& settings,
             bool may_decline) {
  Answer answer;
  auto& [context, start_error, sharers, leaders] =
      started_on(grid_ranks, settings.options, answer.seconds_to_start);
  const bool may_give_up = may_decline || settings.options.backend == BackendKind::automatic;
  if (start_error && !may_give_up) throw Error(*start_error);
  if (start_error) {
    answer.cannot_start = true;
    answer.why_not = fmt::format("it cannot start: {}", start_error->what());
  }
  if (!context) return answer;

  answer.hardware = &context->description();
  // A call waits for the GPU some twenty times, and each wait lasts a turn of all that share it.
  if (may_decline && sharers > 1 &&
      settings.too_little(call.routine, call.shape, 4 * sharers * grid.rows * grid.cols) != nullptr) {
    answer.why_not = "too small for ranks that share a GPU";
    return answer;
  }
  try {
    answer.outcome = multiply(*context, leaders.get(), call, grid, settings);
  } catch (const Error& error) {
    const bool no_room = error.cause() == Cause::out_of_memory;
    if (!(no_room ? may_give_up : may_decline) || !error.on_all_ranks() ||
        error.status() != Status::bad_input)
      throw;
    context->release();
    answer.why_not = no_room ? "there is not enough memory" : error.what();
  }
  return answer;
}

}  // namespace

extern "C" const Engine gridgemm_engine{offer};

}  // namespace gridgemm::detail::scalapack
