#include "driver/requests.hpp"

#include "driver/gram.hpp"
#include "runtime/aliasing.hpp"

namespace gridgemm::detail {
namespace {

bool conflict(const Product& x, const Product& y) {
  return overlap(x.c, y.c) || overlap(x.c, y.a) || overlap(x.c, y.b) || overlap(y.c, x.a) ||
         overlap(y.c, x.b);
}

}  // namespace

std::shared_ptr<Pending> Requests::start(Product given, const Choices& choices, bool check,
                                         const std::vector<void*>& streams) {
  const bool gram = is_gram(context_.comm(), given);
  auto pending = std::make_shared<Pending>();
  const Product& product = pending->product = gram ? with_b_as_view(given) : std::move(given);
  if (pool_.suits(product, choices, gram))
    pending->completion = start_on_pool(product, gram && product.beta == 0.0, check, streams);
  pending->on_pool = bool(pending->completion);
  if (!pending->on_pool) {
    complete_where([](const Pending& /*any*/) { return true; });
    for (std::size_t i = 0; Worker & worker : context_.team().workers()) {
      streams.empty() ? worker.device().wait_until_idle() : worker.device().follow(streams.at(i++));
    }
    // The host reads and writes arrays in ordinary memory, so it must follow the streams too.
    if (product.a.store() || product.b.store() || product.c.store()) context_.team().run([] {});
    context_.with_room([&] { pending->completion = start_product(context_, product, choices, check, gram); });
  }
  return pending_.emplace_back(std::move(pending));
}

Outcome Requests::run(const Product& given, const Choices& choices, bool check) {
  const std::shared_ptr<Pending> pending = start(given, choices, check, {});
  complete(*pending);
  return std::move(pending->outcome);
}

Completion Requests::start_on_pool(const Product& product, bool gram, bool check,
                                   const std::vector<void*>& streams) {
  complete_where([&](const Pending& other) {
    return !other.on_pool || pending_.size() == StreamPool::count || conflict(other.product, product);
  });
  if (!streams.empty()) return pool_.start(product, gram, check, streams.front());
  context_.team().workers().front().device().wait_until_idle();
  return pool_.start(product, gram, check, std::nullopt);
}

void Requests::complete(Pending& pending) {
  const auto entry = std::ranges::find(pending_, &pending, &std::shared_ptr<Pending>::get);
  const std::shared_ptr<Pending> alive = *entry;
  pending_.erase(entry);
  const Product operands = std::exchange(pending.product, {});  // the check may read them again
  try {
    pending.outcome = std::exchange(pending.completion, nullptr)();
  } catch (...) {
    pending.error = std::current_exception();
    throw;
  }
}

void Requests::complete_where(const std::function<bool(const Pending&)>& in_the_way) {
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

void Requests::wait_until_idle() {
  complete_where([](const Pending& /*any*/) { return true; });
  for (Worker& worker : context_.team().workers()) worker.device().wait_until_idle();
}

void Requests::release() {
  wait_until_idle();
  pool_.release();
}

void Requests::free_the_team() {
  complete_where([](const Pending& other) { return !other.on_pool; });
}

void Requests::give_up() {
  while (!pending_.empty() && pending_.front()->on_pool) {
    try {
      complete(*pending_.front());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its request keeps the error
    }
  }
}

}  // namespace gridgemm::detail
