#include "cli/info.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/output/summary.hpp"
#include "core/text.hpp"

namespace gridgemm::detail {
namespace {

std::string workers_table(const std::vector<WorkerInfo>& workers) {
  std::size_t host_width = 4;
  std::size_t cores_width = 5;
  for (const WorkerInfo& worker : workers) {
    host_width = std::max(host_width, worker.host.size());
    cores_width = std::max(cores_width, worker.cores.size());
  }
  const auto row = [&](const auto&... cells) {
    return fmt::format("{2:>6} {3:>5}  {4:<{0}} {5:>7} {6:>8}  {7:<{1}} {8:>5} {9:>10}  {10}\n", host_width,
                       cores_width, cells...);
  };
  std::string text = row("worker", "rank", "host", "device", "threads", "cores", "numa", "memory", "model");
  for (int id = 0; const WorkerInfo& worker : workers) {
    text += row(id++, worker.rank, worker.host, worker.device, worker.threads, worker.cores,
                worker.numa_node >= 0 ? std::to_string(worker.numa_node) : "-", format_bytes(worker.memory),
                worker.uuid.empty() ? worker.model : fmt::format("{} ({})", worker.model, worker.uuid));
  }
  return text;
}

enum class Kind { to_host, from_host, inside, between };

Kind kind_of(const Route& route, const std::vector<WorkerInfo>& workers) {
  if (route.to == Route::host) return Kind::to_host;
  if (route.from == Route::host) return Kind::from_host;
  return workers.at(route.from).node == workers.at(route.to).node ? Kind::inside : Kind::between;
}

/// Every other link is read back through one to the host, so those come first.
std::map<Kind, std::vector<LinkTrial>> by_kind(const Description& description,
                                               const std::vector<LinkTrial>& links) {
  std::map<Kind, std::vector<LinkTrial>> kinds;
  for (const LinkTrial& link : links) kinds[kind_of(link.route, description.workers)].push_back(link);
  return kinds;
}

std::string rate_text(double rate) { return fmt::format("{:.3g}", rate / 1e9); }

}  // namespace

std::string summarize_details(const Description& description) {
  std::string text = "\n";
  for (const auto& [library, release] : description.versions) text += summary_line(library, release);
  for (const auto& [variable, value] : description.environment) {
    text += summary_line("env", fmt::format("{}={}", variable, value));
  }
  return text + '\n' + workers_table(description.workers);
}

std::vector<LinkTrial> try_all_links(Context& context) {
  constexpr double seconds = 0.5;
  const std::vector<Address> workers = addresses(context.description());
  std::vector<RouteRound> rounds = worker_rounds(workers);
  if (context.description().backend == "cuda")
    std::ranges::move(host_rounds(workers), std::back_inserter(rounds));
  return try_links(context, rounds, seconds);
}

std::string summarize_links(const Description& description, const std::vector<LinkTrial>& links) {
  if (links.empty()) return "";
  constexpr std::size_t most_rows = 12;  // of a kind: all pairs of four workers
  constexpr std::size_t rows_of_many = 4;
  constexpr std::string_view columns = "{:<14} {:>5} {:>5} {:>8}  {}\n";
  constexpr std::array names{"GPU to host", "host to GPU", "within a node", "between nodes"};
  const auto end = [](int worker) { return worker == Route::host ? "host" : std::to_string(worker); };

  std::string text = '\n' + fmt::format(columns, "link", "from", "to", "GB/s", "data");
  for (auto& [kind, some] : by_kind(description, links)) {
    const char* name = names.at(std::size_t(kind));
    const bool many = some.size() > most_rows;
    if (many)
      std::ranges::stable_sort(some, {}, [](const LinkTrial& link) { return std::pair(link.ok, link.rate); });
    const auto shown = std::span(some).first(many ? rows_of_many : some.size());
    for (const auto& [route, rate, ok] : shown)
      text +=
          fmt::format(columns, name, end(route.from), end(route.to), rate_text(rate), ok ? "ok" : "WRONG");
    if (!many) continue;
    const auto rest = std::span(some).subspan(shown.size());
    const auto [slowest, fastest] = std::ranges::minmax(rest, {}, &LinkTrial::rate);
    const auto wrong = std::ranges::count(rest, false, &LinkTrial::ok);
    text += fmt::format("{:<14} {} more, at {} to {} GB/s: {}\n", name, rest.size(), rate_text(slowest.rate),
                        rate_text(fastest.rate), wrong == 0 ? "ok" : fmt::format("{} WRONG", wrong));
  }
  return text;
}

void require_whole(const Description& description, const std::vector<LinkTrial>& links) {
  const auto end = [&](int number) -> std::string {
    if (number == Route::host) return "the host";
    const WorkerInfo& worker = description.workers.at(number);
    return fmt::format("worker {} ({}, device {})", number, worker.host, worker.device);
  };
  for (const auto& [kind, some] : by_kind(description, links)) {
    const auto wrong = std::ranges::find(some, false, &LinkTrial::ok);
    if (wrong == some.end()) continue;
    const auto [from, to] = wrong->route;
    const WorkerInfo& receiver = description.workers.at(to == Route::host ? from : to);
    throw Error(
        Status::failure,
        fmt::format("rank {} on {}: the link from {} to {} delivered wrong data; {} of {} links failed",
                    receiver.rank, receiver.host, end(from), end(to),
                    std::ranges::count(links, false, &LinkTrial::ok), links.size()),
        true, Cause::other, receiver.rank);
  }
}

}  // namespace gridgemm::detail
