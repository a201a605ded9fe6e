#include "cli/ls.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "cli/output/summary.hpp"
#include "core/error.hpp"
#include "driver/orientation.hpp"
#include "io/listing.hpp"
#include "io/naming.hpp"
#include "platform/node.hpp"

namespace gridgemm::detail {
namespace {

/// A refused entry has only its name and the reason.
using Row = std::vector<std::string>;

Row row_of(const Listed& entry, std::optional<Order> given) {
  const std::string name = io::printable(entry.name);
  if (!entry.refusal.empty()) return {name, io::printable(entry.refusal)};
  const Origin& origin = entry.origin;
  std::string order(detail::name(origin.order));
  if (!origin.producer.empty()) order += fmt::format(" ({})", origin.producer);
  if (overrides(given, origin.order, entry.shape))
    order += fmt::format(", despite --{}", detail::name(*given));
  return {name, format_extents(entry.shape), origin.element, order};
}

std::size_t width_of(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string format_table(const std::vector<Row>& rows) {
  constexpr std::size_t widest = 60;  // one long name should not push every row off the screen
  std::array<std::size_t, 3> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      if (width_of(row[i]) <= widest) widths.at(i) = std::max(widths.at(i), width_of(row[i]));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      text += row[i] + std::string(widths.at(i) - std::min(widths.at(i), width_of(row[i])) + 2, ' ');
    text += row.back() + "\n";
  }
  return text;
}

}  // namespace

void run_ls(const Settings& settings) {
  std::vector<Row> rows{{"name", "shape", "type", "order"}};
  const auto order = given_order(settings.product.column_major, settings.product.row_major);
  for (const Listed& entry : list_entries(settings.product.a, {.order = order}))
    rows.push_back(row_of(entry, order));
  const std::string text = rows.size() == 1 ? "no entries\n" : format_table(rows);
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    throw failure("cannot write the list");
}

bool is_first_process() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const auto rank = number_in_environment(name)) return *rank == 0;
  }
  return true;
}

}  // namespace gridgemm::detail
