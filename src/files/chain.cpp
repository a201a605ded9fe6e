#include "files/chain.hpp"

#include <array>

#include "files/chain_job.hpp"
#include "files/job_parts.hpp"

namespace gridgemm::detail {

std::string factor_symbol(const FileChain& chain, Index number) {
  return fmt::format("A{}{}", number + 1,
                     std::array{"", "^T", "^H"}.at(std::size_t(chain.factors.at(number).op)));
}

ChainOutcome multiply_chain(Context& context, const FileChain& chain, const Observer& observer,
                            const std::function<void(const ChainOutcome&)>& planned) {
  const FileProduct ends = ChainJob::ends_of(context.comm(), chain);
  const std::unique_ptr<FileInputs> inputs = open_inputs(context, ends, observer, ChainJob::between(chain));
  const auto output = create_output(context.comm(), ends, *inputs);
  const auto tidy = context.team().on_lone_error([&](const std::exception& /*error*/) { output->discard(); });

  Spill spill{ends.result, inputs->writing()};
  spill.writing.compress = false;
  ChainJob job(context, chain, ends, *inputs, observer, std::move(spill));
  if (planned) planned(job.outcome());
  // The intermediates are gone before the result is put in place, which may need the disk space.
  if (const auto step = job.last_step()) job.multiply(*step);

  ChainOutcome outcome = job.outcome();
  std::string ops;
  for (const ChainFactor& factor : chain.factors) ops.append(ops.empty() ? "" : ",").append(name(factor.op));
  outcome.whole = publish(context, chain.options, *inputs, outcome.whole, *output, observer,
                          {{"ops", ops}, {"chain_order", outcome.order}});
  return outcome;
}

}  // namespace gridgemm::detail
