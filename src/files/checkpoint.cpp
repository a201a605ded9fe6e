#include "files/checkpoint.hpp"

#include <random>

#include "check/fingerprint.hpp"
#include "core/error.hpp"
#include "core/option_values.hpp"
#include "runtime/storage.hpp"

namespace gridgemm::detail {
namespace {

constexpr const char* id_mark = "checkpoint_id";
constexpr const char* update_mark = "checkpoint_update";

/// Those that change the result. How it is planned and run may differ from one run to the next.
Journal::Facts options_of(const FileProduct& job, const Plan& plan, const std::string& extents) {
  Journal::Facts options{{"shape", to_string(plan.shape)},
                         {"shapes of datasets", extents},
                         {"--type", std::string(name(plan.type))},
                         {"--op-a", std::string(name(job.op_a))},
                         {"--op-b", std::string(name(job.op_b))},
                         {"--alpha", to_string(job.alpha)},
                         {"--beta", to_string(job.beta)},
                         {"--math", std::string(name(job.choices.math))},
                         {"--moduli", job.choices.moduli ? std::to_string(*job.choices.moduli) : "unset"}};
  if (job.choices.tolerance) options["--tolerance"] = fmt::format("{}", *job.choices.tolerance);
  return options;
}

/// Fast math may run any of a product native, unless an option says how to use the residues. So work that was
/// done under these options also serves a job with the given ones.
Journal::Facts as_native(Journal::Facts options, const Choices& choices) {
  if (choices.math == Math::fast && !choices.moduli && !choices.tolerance)
    options["--math"] = name(Math::native);
  return options;
}

std::optional<Journal> journal_in(const Communicator& comm, const std::filesystem::path& folder) {
  const std::string text = CheckpointFolder::read_journal(comm, folder);
  std::optional<Journal> found;
  comm.agree([&] {
    try {
      found = Journal::parse(text);
    } catch (const Error& error) {
      throw bad_input("the checkpoint {} {}", folder.string(), error.what());
    }
  });
  return found;
}

}  // namespace

bool Checkpoint::keeps_order(const Communicator& comm, const FileProduct& job) {
  auto found = journal_in(comm, CheckpointFolder::of(comm, job.result));
  return !found || found->saves.empty() ||
         found->options["shapes of datasets"].ends_with("column-major") != job.column_major;
}

Checkpoint::Checkpoint(Context& context, const FileProduct& job, const Plan& plan, const std::string& extents,
                       const Observer& observer)
    : context_(context),
      job_(job),
      observer_(observer),
      shape_(plan.shape),
      folder_(context.comm(), job.result) {
  const Communicator& comm = context.comm();
  const std::optional<Journal> found = journal_in(comm, folder_.path());
  std::random_device entropy;
  journal_ = {comm.broadcast(fmt::format("{:08x}{:08x}", entropy(), entropy())),
              options_of(job, plan, extents)};
  if (!found) return;
  published_ = !found->id.empty() && output_attribute(comm, job.result, id_mark) == found->id;
  if (!published_ && found->saves.empty()) return;
  const auto math = found->options.find("--math");
  const bool begun_native = math != found->options.end() && math->second == name(Math::native);
  Journal::Facts options = begun_native ? as_native(journal_.options, job.choices) : journal_.options;
  if (found->options.contains("--tolerance")) options.try_emplace("--tolerance", "unset");
  compare(found->options, options, false);
  stays_native_ = begun_native && job.choices.math == Math::fast;
  journal_ = *found;
  worth_keeping_ = true;
}

Checkpoint::~Checkpoint() {
  if (!worth_keeping_) folder_.remove();
}

void Checkpoint::compare(const Journal::Facts& saved, const Journal::Facts& now, bool values) const {
  for (const auto& [key, value] : now) {
    const std::string then = saved.contains(key) ? saved.at(key) : "unset";
    if (then == value) continue;
    const std::string& input = key == "A" ? job_.a : key == "B" ? job_.b : job_.c;
    throw Error(
        Status::bad_input,
        fmt::format("the checkpoint {} was made {}; go back to that, or remove the folder to start again",
                    folder_.path().string(),
                    values ? fmt::format("from other values of {} than {} has", key, input)
                           : fmt::format("with {} {}, not {}", with_option_names(key), then, value)),
        true);
  }
}

void Checkpoint::identify(const Product& product) {
  Team& team = context_.team();
  const std::string id_of_result = output_attribute(team.comm(), job_.result, id_mark);
  const auto is_result = [&](const std::string& input) {
    return !id_of_result.empty() && input_attribute(team.comm(), input, id_mark) == id_of_result;
  };
  Journal::Facts inputs;
  const auto add = [&](const char* key, const std::string& input, const Matrix& values) {
    if (!published_ || !is_result(input)) inputs[key] = fingerprint(team, values);
  };
  add("A", job_.a, product.a);
  add("B", job_.b, product.b);
  if (job_.beta != 0.0) add("C", job_.c, product.old_c);
  if (worth_keeping_) return compare(journal_.inputs, inputs, true);

  journal_.inputs = inputs;
  // A job that was killed as it ended may be run again, and cannot be told from a second update.
  const bool updated_in_place = job_.beta != 0.0 && is_result(job_.c);
  const std::string mark = updated_in_place ? input_attribute(team.comm(), job_.c, update_mark) : "";
  if (mark == update(journal_.options) || mark == update(as_native(journal_.options, job_.choices))) {
    throw Error(Status::bad_input,
                format_message(
                    "{} already holds this very update, from a run with --checkpoint; to apply it once more, "
                    "leave --checkpoint out",
                    job_.c),
                true);
  }
  folder_.write_journal(journal_.text());
}

std::string Checkpoint::update(const Journal::Facts& options) const {
  std::string text = journal_.inputs.at("A") + journal_.inputs.at("B");
  for (const auto& [key, value] : options) text += fmt::format(" {} {}", key, value);
  return fingerprint(text);
}

OutputMatrix::Attributes Checkpoint::marks() const {
  return {{id_mark, journal_.id}, {update_mark, update(journal_.options)}};
}

Matrix Checkpoint::lines(const Matrix& matrix, Index from, Index to) const {
  const auto [rows, cols] = slab(shape_, from, to - from);
  return matrix.sub(rows.start, cols.start, rows.count, cols.count);
}

double Checkpoint::resume(const Matrix& stored, const Matrix& c) {
  Team& team = context_.team();
  stored_ = stored;
  c_ = c;
  std::size_t whole = 0;
  for (const auto& [done, hash] : journal_.saves) {
    if (done <= done_ || done > slab_lines(shape_) || fingerprint(team, lines(stored_, done_, done)) != hash)
      break;
    done_ = done;
    ++whole;
  }
  if (whole < journal_.saves.size() && observer_.note) {
    observer_.note(fmt::format("The checkpoint {} is damaged, so {} of its {} saves are computed again.",
                               folder_.path().string(), journal_.saves.size() - whole,
                               journal_.saves.size()));
  }
  journal_.saves.resize(whole);
  if (!c.store()) read_matrix(team, lines(stored_, 0, done_), lines(c, 0, done_));
  save_watch_ = {};
  return done_ == 0 ? 0 : double(done_) / double(slab_lines(shape_));
}

std::optional<Share> Checkpoint::next_slab(const Plan& plan) {
  const Communicator& comm = context_.comm();
  if (!sizer_) sizer_.emplace(plan, context_.machine(), *job_.checkpoint);
  const Stopwatch writing;
  if (under_way_ > 0) {
    const Index from = std::exchange(done_, done_ + under_way_);
    if (!c_.store()) write_matrix(context_.team(), lines(c_, from, done_), lines(stored_, from, done_));
    sizer_->took(under_way_, comm.max(slab_watch_.seconds()));
  }
  under_way_ = shape_.m * shape_.n == 0 ? 0 : sizer_->next(done_);

  const bool stop = comm.max(Index{observer_.should_stop && observer_.should_stop()}) == 1;
  const bool due = comm.max(save_watch_.seconds()) + sizer_->seconds_for(under_way_) >= *job_.checkpoint;
  if (done_ > saved() && (stop || due)) {
    save();
  } else if (under_way_ > 0) {
    output_->start_sync();
  }
  if (stop) output_->finish_sync();
  seconds_writing_ += comm.max(writing.seconds());
  if (stop) {
    const Index percent = 100 * done_ / std::max<Index>(slab_lines(shape_), 1);
    throw Error(Status::stopped,
                done_ == 0
                    ? "stopped before any of the product was done; run the same command again"
                    : fmt::format("stopped with {}% of the product saved in {}; the same command resumes",
                                  percent, folder_.path().string()),
                true);
  }
  slab_watch_ = {};
  return under_way_ == 0 ? std::nullopt : std::optional(slab(shape_, done_, under_way_));
}

void Checkpoint::add_save() {
  journal_.saves.push_back({done_, fingerprint(context_.team(), lines(c_, saved(), done_))});
}

void Checkpoint::keep_finished() {
  worth_keeping_ = true;
  if (done_ == saved()) return;
  add_save();
  try {
    folder_.write_journal(journal_.text());
  } catch (const Error& error) {
    if (!error.on_all_ranks()) throw;  // a full disk may still take the result, whose space is reserved
  }
}

// The journal need not wait for the values: if they never reach the disk, their fingerprint says so.
void Checkpoint::save() {
  output_->finish_sync();
  output_->flush();
  add_save();
  folder_.write_journal(journal_.text());
  worth_keeping_ = true;
  output_->start_sync();
  save_watch_ = {};
}

}  // namespace gridgemm::detail
