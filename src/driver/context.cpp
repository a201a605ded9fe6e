#include "driver/context.hpp"

#include <bit>

#include "driver/hardware/binding.hpp"
#include "driver/plan_cache.hpp"
#include "driver/requests.hpp"
#include "platform/thread_pool.hpp"

namespace gridgemm::detail {
namespace {

void require_mpi() {
  int initialized = 0;
  int finalized = 0;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  if (initialized == 0 || finalized != 0)
    throw Error(Status::bad_input, "gridgemm works only between MPI_Init and MPI_Finalize", true);
}

MPI_Comm usable(MPI_Comm comm) {
  require_mpi();
  int inter = 0;
  if (comm != MPI_COMM_NULL) check_mpi(MPI_Comm_test_inter(comm, &inter), "MPI_Comm_test_inter");
  if (comm == MPI_COMM_NULL || inter != 0)
    throw Error(Status::bad_input, "a context needs an ordinary communicator that this rank is in", true);
  return comm;
}

/// An amount of memory, rounded down to that many significant bits.
Index leading_bits(Index bytes, int bits) {
  const int dropped = std::max(int(std::bit_width(std::uint64_t(bytes))) - bits, 0);
  return bytes >> dropped << dropped;
}

}  // namespace

Context::Context(MPI_Comm comm, const Options& options)
    : options_(options),
      hardware_(set_up(Communicator::duplicate(usable(comm)), options)),
      plans_(std::make_unique<PlanCache>(*this)),
      requests_(std::make_unique<Requests>(*this)) {
  std::string devices;
  for (const Worker& worker : team().workers()) {
    const int number = description().workers.at(worker.number()).device;
    devices = worker.device().is_host()
                  ? "CPU"
                  : fmt::format("{}{}", devices.empty() ? "GPU " : devices + ",", number);
  }
  this->comm().monitor()->set_devices(devices);
}

Context::~Context() = default;

const std::shared_ptr<ThreadPool>& Context::copiers() {
  constexpr int enough_for_a_gpu = 16;
  if (!copiers_) {
    const std::vector<Worker>& workers = team().workers();
    const int threads = description().workers.at(workers.front().number()).threads;
    copiers_ = std::make_shared<ThreadPool>(std::min(threads, enough_for_a_gpu * int(workers.size())),
                                            Topology::here().process_cores());
  }
  return copiers_;
}

void Context::use_rates(Machine rates) {
  rates.workers_per_node = machine().workers_per_node;
  rates.workers_per_rank = machine().workers_per_rank;
  rates.cores_per_rank = machine().cores_per_rank;
  rates.memory = machine().memory;
  rates.host_memory = machine().host_memory;
  hardware_.machine = rates;
}

void Context::bind_threads() { bind_and_warn(comm(), hardware_.place, hardware_.description); }

void Context::require_usable() const {
  require_mpi();
  if (broken_) throw failure("this context cannot be used after an earlier error: {}", *broken_);
}

Error Context::after_error(const Error& error) {
  if (error.on_all_ranks() || (comm().size() == 1 && error.status() == Status::bad_input))
    return everywhere(error);
  broken_ = error.what();
  requests_->give_up();
  return error;
}

void Context::update_caps() {
  // Free memory is never quite the same twice, and a plan is found again only under the same caps.
  constexpr int bits = 6;
  std::vector<const Device*> devices;
  for (const Worker& worker : team().workers()) devices.push_back(&worker.device());
  Footprint free;
  comm().barrier();  // by now the node's other ranks have freed what they were about to
  comm().agree([&] { free = free_share(devices, hardware_.sharers, options_); });

  const Index kept = team().scratch_bytes() + device_chunks * team().chunk();
  Index spare = std::numeric_limits<Index>::max();
  for (Worker& worker : team().workers()) {
    const Index held = worker.budget().used() - kept;
    worker.budget().set_cap(capped(held + leading_bits(kept + free.device, bits), options_.memory));
    spare = std::min(spare, worker.budget().cap() - held);
  }
  hardware_.machine.memory = team().held_bytes() + comm().min(spare);

  MemoryBudget& host = team().host_budget();
  host.set_cap(capped(leading_bits(host.used() + free.host, bits), options_.host_memory));
  hardware_.machine.host_memory = comm().min(host.cap() / std::ssize(devices));
}

void Context::update_caps_for(Index bytes) {
  if (bytes >= small_allocation) update_caps();
}

Index Context::spare_memory() const {
  const Index held = team().held_bytes();
  const Index spare = std::max<Index>(machine().memory - held, 0);
  return held == 0 ? spare : leading_bits(spare, 4);
}

void Context::reserve_staging() {
  if (team().chunk() > 0) return;
  update_caps();
  team().reserve(general_chunk({spare_memory(), machine().host_memory}));
}

void Context::release() {
  requests_->release();
  kept_.reset();
  team().release();
}

void Context::with_room(const std::function<void()>& work, const std::function<void()>& make_room) {
  try {
    return work();
  } catch (const Error& error) {
    if (!lacks_memory(error)) throw;
  }
  make_room ? make_room() : release();
  update_caps();
  work();
}

Matrix Context::allocate(const Operand& operand, Type type) {
  requests_->free_the_team();
  update_caps_for(operand.layout.largest_share() * size_of(type));
  Matrix matrix;
  with_room([&] { matrix = Matrix::allocate(team(), operand, type); });
  return matrix;
}

}  // namespace gridgemm::detail
