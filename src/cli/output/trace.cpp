#include "cli/output/trace.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/options/text_file.hpp"
#include "core/text.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {
namespace {

using Json = nlohmann::ordered_json;

constexpr int trace_format = 1;
constexpr std::array tracks{"compute", "load", "comm", "store", "phase"};  // the queues, and the host
constexpr int phase_track = all_queues.size();

std::string text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Perfetto keeps 0 for itself, and takes a thread's number to be unique among all processes.
Json on_track(int worker, int track, Json event) {
  event["pid"] = worker + 1;
  event["tid"] = 10 * (worker + 1) + track;
  return event;
}

Json slice(const Span& span) {
  const auto microseconds = [](double seconds) { return std::round(seconds * 1e8) / 100; };
  Json event{{"ph", "X"},
             {"name", span.step < 0 ? span.name : fmt::format("{} {}", span.name, span.step)},
             {"cat", span.name},
             {"ts", microseconds(span.start)},
             {"dur", microseconds(span.end - span.start)}};
  if (span.step >= 0) event["args"] = {{"step", span.step}};
  return event;
}

}  // namespace

Trace::Trace(Context& context) : context_(context) {
  context.comm().barrier();
  clock_ = {};
  for (Worker& worker : context.team().workers()) worker.timeline().keep(clock_);
}

void Trace::enter(const char* phase) {
  const double now = clock_.seconds();
  if (!phases_.empty()) phases_.back().end = now;
  phases_.push_back({.name = phase, .start = now, .end = now});
}

std::string Trace::events() const {
  std::string lines;
  const auto add = [&](int worker, int track, const Json& event) {
    lines += ",\n" + text(on_track(worker, track, event));
  };
  const auto name = [&](int worker, int track, const char* what, const std::string& value) {
    add(worker, track, {{"ph", "M"}, {"name", what}, {"args", {{"name", value}}}});
  };
  for (Worker& worker : context_.team().workers()) {
    const int number = worker.number();
    const WorkerInfo& info = context_.description().workers.at(number);
    name(number, 0, "process_name",
         fmt::format("worker {}: rank {} on {}, {}", number, info.rank, info.host,
                     info.uuid.empty() ? "CPU" : fmt::format("GPU {}", info.device)));
    for (int track = 0; track < std::ssize(tracks); ++track)
      name(number, track, "thread_name", tracks.at(track));
    for (const Span& span : phases_) add(number, phase_track, slice(span));
    // Rounding must not make neighbours overlap, or Perfetto would nest or drop them.
    std::array<double, all_queues.size()> free_from{};
    for (Span span : worker.timeline().spans()) {
      double& free = free_from.at(std::size_t(span.queue));
      span.start = std::max(span.start, free);
      span.end = std::max(span.end, span.start);
      free = span.end + 2e-8;
      add(number, int(span.queue), slice(span));
    }
  }
  return lines;
}

bool Trace::write(const std::string& path) {
  const Communicator& comm = context_.comm();
  if (!phases_.empty()) phases_.back().end = clock_.seconds();
  Index most = 0;
  for (Worker& worker : context_.team().workers())
    most = std::max(most, std::ssize(worker.timeline().spans()));
  const bool whole = comm.max(most) < Index(Timeline::most_spans);

  const auto append = [&](const std::string& part, bool first) {
    comm.agree([&] {
      if (comm.rank() == 0) write_text("--trace", path, part, !first);
    });
  };
  const Json about{{"gridgemm_trace", trace_format}, {"version", version()}, {"complete", whole}};
  const Json first{{"ph", "M"}, {"name", "process_sort_index"}, {"pid", 1}, {"args", {{"sort_index", 0}}}};
  append(fmt::format("{{\"otherData\": {}, \"traceEvents\": [\n{}", text(about), text(first)), true);
  const std::string mine = events();
  for (int rank = 0; rank < comm.size(); ++rank) append(comm.pass(mine, rank, 0), false);
  append("\n]}\n", false);
  return whole;
}

}  // namespace gridgemm::detail
