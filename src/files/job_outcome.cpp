#include "files/job_outcome.hpp"

#include "driver/job.hpp"
#include "files/jobs.hpp"

namespace gridgemm::detail {
namespace {

double entries_of(const Shape& shape) { return double(shape.m) * double(shape.n); }

}  // namespace

JobOutcome::JobOutcome(const FileInputs& inputs, const Observer& observer)
    : inputs_(inputs), observer_(observer) {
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

void JobOutcome::planned(const Outcome& part) {
  if (!std::exchange(told_, true) && observer_.planned) observer_.planned(as_whole(part));
}

void JobOutcome::add(const Outcome& part, const std::string& where) {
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

Outcome JobOutcome::as_whole(Outcome part) const {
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
