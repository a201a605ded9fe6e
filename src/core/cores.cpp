#include "core/cores.hpp"

#include <sstream>

namespace gridgemm::detail {

std::string format_cores(const Cores& cores) {
  std::string text;
  for (const int core : cores) {
    if (!cores.contains(core - 1)) {
      text += text.empty() ? "" : ",";
      text += std::to_string(core);
    } else if (!cores.contains(core + 1)) {
      text += '-';
      text += std::to_string(core);
    }
  }
  return text;
}

Cores parse_cores(const std::string& text) {
  Cores cores;
  std::istringstream stream(text);
  for (std::string range; std::getline(stream, range, ',');) {
    const auto dash = range.find('-');
    const int last = std::stoi(dash == std::string::npos ? range : range.substr(dash + 1));
    for (int core = std::stoi(range); core <= last; ++core) cores.insert(core);
  }
  return cores;
}

}  // namespace gridgemm::detail
