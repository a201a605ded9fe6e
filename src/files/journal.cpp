#include "files/journal.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

using Json = nlohmann::json;

constexpr int format_version = 1;

}  // namespace

std::optional<Journal> Journal::parse(const std::string& text) {
  std::istringstream lines(text);
  std::optional<Journal> journal;
  try {
    for (std::string line; std::getline(lines, line);) {
      const Json entry = Json::parse(line);
      if (journal) {
        journal->saves.push_back({entry.at("done").get<Index>(), entry.at("fingerprint").get<std::string>()});
        continue;
      }
      if (const int format = entry.at("gridgemm_checkpoint").get<int>(); format != format_version)
        throw bad_input("has format {}, and this gridgemm reads format {}", format, format_version);
      journal = {entry.at("id").get<std::string>(), entry.at("options").get<Facts>(),
                 entry.at("inputs").get<Facts>()};
    }
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): the rest is torn
  }
  return journal;
}

std::string Journal::text() const {
  const Json header{
      {"gridgemm_checkpoint", format_version}, {"id", id}, {"options", options}, {"inputs", inputs}};
  std::string lines = header.dump() + '\n';
  for (const auto& [done, fingerprint] : saves)
    lines += Json{{"done", done}, {"fingerprint", fingerprint}}.dump() + '\n';
  return lines;
}

}  // namespace gridgemm::detail
