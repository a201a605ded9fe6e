#pragma once

#include "driver/context.hpp"
#include "platform/links.hpp"

namespace gridgemm::detail {

/// What one link did.
struct LinkTrial {
  Route route;
  double rate = 0;  ///< bytes per second, as the receiver saw it
  bool ok = false;  ///< whether every byte arrived as it was sent
};

/// Sends random bytes along each route, within the context's caps: by a copy where one end is the host, and
/// otherwise through the transport. The timing takes about `seconds` in all, or less. The result is in the
/// order of the routes' ends, and the same on all ranks. Collective.
std::vector<LinkTrial> try_links(Context& context, const std::vector<RouteRound>& rounds, double seconds);

/// Of the description's workers.
std::vector<Address> addresses(const Description& description);

}  // namespace gridgemm::detail
