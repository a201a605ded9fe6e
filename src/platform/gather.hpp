#pragma once

#include <nlohmann/json.hpp>

#include "platform/communicator.hpp"

namespace gridgemm::detail {

/// Each rank's value, of any type that nlohmann-json can convert. Texts need not be UTF-8. Collective.
template <class T>
std::vector<T> gather_values(const Communicator& comm, const T& mine) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json(mine), bytes);
  std::vector<T> all;
  for (const std::string& theirs : comm.all_gather(bytes))
    all.push_back(nlohmann::json::from_cbor(theirs).get<T>());
  return all;
}

}  // namespace gridgemm::detail
