#include "api/inside.hpp"
#include "core/text.hpp"

namespace gridgemm {

using detail::Inside;

const char* version() { return detail::version(); }

Context::Context(MPI_Comm comm, const Options& options)
    : context_(std::make_shared<detail::Context>(comm, options)) {}

BackendKind Context::backend() const {
  return Inside::of(*this).description().backend == "cuda" ? BackendKind::cuda : BackendKind::cpu;
}

int Context::workers() const { return Inside::of(*this).team().size(); }

std::vector<int> Context::devices() const {
  detail::Context& context = Inside::of(*this);
  std::vector<int> numbers;
  for (const detail::Worker& worker : context.team().workers())
    numbers.push_back(context.description().workers.at(worker.number()).device);
  return numbers;
}

void Context::release() const {
  detail::Context& inside = Inside::of(*this);
  inside.call([&] { inside.release(); });
}

}  // namespace gridgemm
