#include "core/option_names.hpp"

#include <algorithm>

namespace gridgemm::detail {
namespace {

bool by_flag = false;

}  // namespace

void name_options_by_flag() { by_flag = true; }

std::string with_option_names(std::string_view text) {
  std::string result(text);
  for (auto at = result.find("--"); !by_flag && at != std::string::npos; at = result.find("--", at)) {
    const auto end = std::min(result.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", at), result.size());
    std::string name = result.substr(at + 2, end - at - 2);
    std::ranges::replace(name, '-', '_');
    result.replace(at, end - at, '`' + name + '`');
  }
  return result;
}

}  // namespace gridgemm::detail
