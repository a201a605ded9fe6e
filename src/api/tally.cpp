#include "api/tally.hpp"

#include <cmath>

#include "api/file_jobs.hpp"
#include "verify/freivalds.hpp"

namespace gridgemm::detail {
namespace {

double entries_of(const Shape& shape) { return double(shape.m) * double(shape.n); }

void keep_larger(Outcome::Memory& total, const Outcome::Memory& part) {
  total = {std::max(total.planned, part.planned), std::max(total.peak, part.peak)};
}

}  // namespace

void merge_outcomes(Outcome& total, const Outcome& part, double weight) {
  using Seconds = Outcome::Seconds;
  using Split = Outcome::Split;
  for (const auto phase : {&Seconds::read, &Seconds::multiply, &Seconds::verify, &Seconds::write})
    total.seconds.*phase += part.seconds.*phase;
  for (const auto use :
       {&Split::compute, &Split::communication, &Split::exposed_communication, &Split::exposed_io})
    total.split.*use += part.split.*use;
  total.predicted_seconds += part.predicted_seconds;
  total.bytes_received += part.bytes_received;
  // Beside a part that multiplied residues, a native one counts as having fallen back.
  const auto fallback = [&](const Outcome& x) {
    return x.moduli == 0 && total.moduli + part.moduli > 0 ? 1 : x.fallback_fraction;
  };
  total.fallback_fraction = std::lerp(fallback(total), fallback(part), weight);
  if (total.moduli == 0 && part.moduli > 0) {
    total.math = part.math;
    total.math_reason = part.math_reason;
  }
  total.moduli = std::max(total.moduli, part.moduli);
  total.passes = std::max(total.passes, part.passes);
  total.gram = total.gram && part.gram;
  keep_larger(total.memory, part.memory);
  keep_larger(total.host_memory, part.host_memory);
  if (total.verdict && part.verdict) keep_worse(*total.verdict, *part.verdict);
}

Tally::Tally(const FileInputs& inputs, const Observer& observer) : inputs_(inputs), observer_(observer) {
  double most = -1;
  for (const FileBatch& member : inputs.batches()) {
    pages_ += member.batch.pages();
    entries_ += entries_of(member.batch.shape()) * double(member.batch.pages());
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
  // A part of several pages is the workers', which comes last and has all that is left.
  const double entries = part.pages == 1 ? entries_of(part.shape) : entries_ - entries_done_;
  entries_done_ += entries;
  if (total_) {
    merge_outcomes(*total_, part, entries / std::max(entries_done_, 1.0));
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
