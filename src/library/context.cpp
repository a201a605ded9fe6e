#include "core/text.hpp"
#include "library/session.hpp"

namespace gridgemm {

const char* version() { return detail::version(); }

Context::Context(MPI_Comm comm, const Options& options)
    : session_(std::make_shared<detail::Session>(comm, options)) {}

BackendKind Context::backend() const {
  return session_->context().description().backend == "cuda" ? BackendKind::cuda : BackendKind::cpu;
}

int Context::workers() const { return session_->context().team().size(); }

std::vector<int> Context::devices() const {
  detail::Context& context = session_->context();
  std::vector<int> numbers;
  for (const detail::Worker& worker : context.team().workers())
    numbers.push_back(context.description().workers.at(worker.number()).device);
  return numbers;
}

void Context::release() const {
  session_->call([&] { session_->release(); });
}

}  // namespace gridgemm
