#include "api/tally.hpp"

#include "api/file_jobs.hpp"

namespace gridgemm::detail {
namespace {

void keep_larger(Outcome::Memory& total, const Outcome::Memory& part) {
  total = {std::max(total.planned, part.planned), std::max(total.peak, part.peak)};
}

void keep_worse(Verdict& total, const Verdict& part) {
  const Index unchecked_rows = total.unchecked_rows + part.unchecked_rows;
  if (total.ok && (!part.ok || part.residual > total.residual)) total = part;
  total.unchecked_rows = unchecked_rows;
}

void absorb(Outcome& total, const Outcome& part) {
  using Seconds = Outcome::Seconds;
  using Split = Outcome::Split;
  for (const auto phase : {&Seconds::read, &Seconds::multiply, &Seconds::verify, &Seconds::write})
    total.seconds.*phase += part.seconds.*phase;
  for (const auto use :
       {&Split::compute, &Split::communication, &Split::exposed_communication, &Split::exposed_io})
    total.split.*use += part.split.*use;
  total.predicted_seconds += part.predicted_seconds;
  total.bytes_received += part.bytes_received;
  total.moduli = std::max(total.moduli, part.moduli);
  total.passes = std::max(total.passes, part.passes);
  total.gram = total.gram && part.gram;
  keep_larger(total.memory, part.memory);
  keep_larger(total.host_memory, part.host_memory);
  if (total.verdict && part.verdict) keep_worse(*total.verdict, *part.verdict);
}

}  // namespace

Tally::Tally(const FileInputs& inputs, const Observer& observer) : inputs_(inputs), observer_(observer) {
  double most = -1;
  for (const FileBatch& member : inputs.batches()) {
    pages_ += member.batch.pages();
    const double work = flops(member.batch.shape(), inputs.type());
    operations_ += double(member.batch.pages()) *
                   (member.batch.b ? work : work / double(2 * std::max<Index>(member.batch.a.cols, 1)));
    if (work > most) largest_ = member.batch.shape();
    most = std::max(most, work);
  }
}

void Tally::planned(const Outcome& part) {
  if (!std::exchange(told_, true) && observer_.planned) observer_.planned(as_whole(part));
}

void Tally::add(const Outcome& part, const std::string& where) {
  if (total_) {
    absorb(*total_, part);
  } else {
    total_ = part;
  }
  if (part.verdict && !part.verdict->ok) total_->verdict.value().fault = where + part.verdict->fault;
}

Outcome Tally::as_whole(Outcome part) const {
  part.shape = largest_;
  part.pages = pages_;
  part.operations = operations_;
  part.inputs = inputs_.described();
  part.seconds.read += reading_;
  part.type = inputs_.type();
  if (inputs_.grouped()) part.algorithm = grouped_algorithm;
  return part;
}

}  // namespace gridgemm::detail
