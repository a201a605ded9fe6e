#include "files/file_multiplier.hpp"

#include "driver/copy.hpp"
#include "driver/phases.hpp"

namespace gridgemm::detail {

Problem problem_of(const Product& product, const FileProduct& job, bool gram) {
  const auto& [a, b, c] = std::tie(product.a, product.b, product.c);
  return {{c.rows(), c.cols(), a.cols()}, c.type(), a.laid_out({}).operand(),   b.laid_out({}).operand(),
          {.order = c.order()},           true,     job.checkpoint.has_value(), gram};
}

bool decodes(const Product& product) {
  return compressed(product.a) != nullptr || compressed(product.b) != nullptr ||
         compressed(product.old_c) != nullptr;
}

FileMultiplier::FileMultiplier(Context& context, const FileProduct& job, const GridProducts& products,
                               Index host_bytes)
    : comm_(context.comm()),
      job_(job),
      products_(products),
      host_bytes_(host_bytes),
      multiplier_(plan_job(context, problem_of(products[0], job, products.batch->gram.has_value()),
                           job.choices, {.host = host_bytes})),
      driver_(context, multiplier_, job.check) {
  // Slabs would decode the same chunks again and again, or need them in a temporary file.
  const Product product = products[0];
  if (products.size() > 1 || decodes(product)) return;
  const auto pipelined = plan_pipelined(problem_of(product, job, planned().gram), plan(),
                                        context.team().size(), job.choices, multiplier_.machine());
  if (pipelined) pipeline_.emplace(context, *pipelined, plan().shape, job.choices, job.check);
}

void FileMultiplier::identify(Checkpoint& checkpoint) {
  const Product product = products_[0];
  multiplier_.prepare();
  const Decoded decoded = decode(comm_, job_, std::array{product.a, product.b, product.old_c}, 0, {});
  checkpoint.identify(laid_out(product, plan()));
}

Outcome FileMultiplier::run(Index number, const Observer& observer, Checkpoint* checkpoint) {
  const Product product = products_[number];
  if (pipeline_) {
    Outcome outcome = pipeline_->run(product, observer);
    outcome.host_memory.planned += host_bytes_;
    return outcome;
  }
  Driver::Job job{observer, number > 0 && products_.batch->a.pages == 1,
                  number > 0 && products_.batch->b.value().pages == 1};
  double decoding = 0;
  if (const auto operands = to_cache(job_, product, plan(), planned().gram); !decoded_ && !operands.empty()) {
    const Store::Header result = product.c.store()->header();
    const double part = 0.3 * double(operands.size());  // of the reading
    decoded_ = decode(comm_, job_, operands, result.rows * result.cols * size_of(result.type),
                      part_of(progress_of(observer, Phase::read), 0, part));
    decoding = decoded_->seconds;
    if (observer.progress) {
      job.observer.progress = [&observer, part](Phase phase, double done) {
        observer.progress(phase, phase == Phase::read ? std::lerp(part, 1, done) : done);
      };
    }
  }
  if (checkpoint != nullptr) {
    job.resume = [checkpoint](const Product& placed, const Matrix& result) {
      checkpoint->identify(placed);
      return checkpoint->resume(result, placed.c);
    };
    job.slabs = [checkpoint](const Plan& running) { return checkpoint->next_slab(running); };
  }

  driver_.start(product, std::move(job));
  Outcome outcome = driver_.finish();
  outcome.host_memory.planned += host_bytes_;
  outcome.seconds.read += decoding;
  if (checkpoint != nullptr) {
    outcome.seconds.multiply -= outcome.seconds.write = checkpoint->seconds_writing();
    decoded_.reset();  // there is no other product
  }
  return outcome;
}

}  // namespace gridgemm::detail
