#include "api/session.hpp"

#include "driver/gram.hpp"
#include "runtime/aliasing.hpp"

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

bool conflict(const Product& x, const Product& y) {
  return overlap(x.c, y.c) || overlap(x.c, y.a) || overlap(x.c, y.b) || overlap(y.c, x.a) ||
         overlap(y.c, x.b);
}

}  // namespace

Session::Session(MPI_Comm comm, const Options& options) : context_(usable(comm), options) {
  std::string devices;
  for (const Worker& worker : context_.team().workers()) {
    const int number = context_.description().workers.at(worker.number()).device;
    devices = worker.device().is_host()
                  ? "CPU"
                  : fmt::format("{}{}", devices.empty() ? "GPU " : devices + ",", number);
  }
  context_.comm().monitor()->set_devices(devices);
}

void Session::require_usable() const {
  require_mpi();
  if (broken_) throw failure("this context cannot be used after an earlier error: {}", *broken_);
}

void Session::give_up(const std::exception& cause) {
  broken_ = cause.what();
  // No later call can complete the products in the stream pool, and the caller may now free their arrays.
  while (!pending_.empty() && pending_.front()->on_pool) {
    try {
      complete(*pending_.front());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its request keeps the error
    }
  }
}

std::shared_ptr<Pending> Session::start(Product given, const Choices& choices, bool check,
                                        const std::vector<void*>& streams) {
  std::optional<Product> recognised = as_gram(context_.comm(), given);
  const bool gram = recognised.has_value();
  auto pending = std::make_shared<Pending>();
  const Product& product = pending->product = std::move(gram ? *recognised : given);
  if (pool_.suits(product, choices, gram)) pending->completion = start_on_pool(product, gram, check, streams);
  pending->on_pool = bool(pending->completion);
  if (!pending->on_pool) {
    complete_where([](const Pending& /*any*/) { return true; });
    for (std::size_t i = 0; Worker & worker : context_.team().workers()) {
      streams.empty() ? worker.device().wait_until_idle() : worker.device().follow(streams.at(i++));
    }
    // The host reads and writes arrays in ordinary memory, so it must follow the streams too.
    if (product.a.store() || product.b.store() || product.c.store()) context_.team().run([] {});
    with_room([&] { pending->completion = products_.start(product, choices, check, gram); });
  }
  return pending_.emplace_back(std::move(pending));
}

Completion Session::start_on_pool(const Product& product, bool gram, bool check,
                                  const std::vector<void*>& streams) {
  complete_where([&](const Pending& other) {
    return !other.on_pool || pending_.size() == StreamPool::count || conflict(other.product, product);
  });
  if (!streams.empty()) return pool_.start(product, gram, check, streams.front());
  context_.team().workers().front().device().wait_until_idle();
  return pool_.start(product, gram, check, std::nullopt);
}

void Session::complete(Pending& pending) {
  const auto entry = std::ranges::find(pending_, &pending, &std::shared_ptr<Pending>::get);
  const std::shared_ptr<Pending> alive = *entry;
  pending_.erase(entry);
  pending.product = {};
  try {
    pending.outcome = std::exchange(pending.completion, nullptr)();
  } catch (...) {
    pending.error = std::current_exception();
    throw;
  }
}

void Session::complete_where(const std::function<bool(const Pending&)>& in_the_way) {
  std::exception_ptr first_error;
  for (std::size_t i = 0; i < pending_.size();) {
    if (!in_the_way(*pending_[i])) {
      ++i;
      continue;
    }
    try {
      complete(*pending_[i]);
    } catch (const Error& error) {
      if (!error.on_all_ranks()) throw;
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

void Session::wait_until_idle() {
  complete_where([](const Pending& /*any*/) { return true; });
  for (Worker& worker : context_.team().workers()) worker.device().wait_until_idle();
}

void Session::release() {
  wait_until_idle();
  pool_.release();
  context_.team().release();
}

Matrix Session::allocate(const Operand& operand, Type type) {
  complete_where([](const Pending& other) { return !other.on_pool; });
  context_.update_caps_for(operand.layout.largest_share() * size_of(type));
  Matrix matrix;
  with_room([&] { matrix = Matrix::allocate(context_.team(), operand, type); });
  return matrix;
}

void Session::with_room(const std::function<void()>& work) {
  detail::with_room(
      context_, [this] { release(); }, work);
}

}  // namespace gridgemm::detail
