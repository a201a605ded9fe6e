#pragma once

#include "bench/link_trials.hpp"

// What `gridgemm info` adds to every command's summary. Each text is whole lines.

namespace gridgemm::detail {

/// Versions, environment, and a table of the workers.
std::string summarize_details(const Description& description);

/// Tries the host's link to each GPU, and those between workers. Collective.
std::vector<LinkTrial> try_all_links(Context& context);

/// A table of the links. Of many it shows the wrong and the slowest ones of each kind.
std::string summarize_links(const Description& description, const std::vector<LinkTrial>& links);

/// Throws a failure on all ranks, which names a link, if any delivered wrong data.
void require_whole(const Description& description, const std::vector<LinkTrial>& links);

}  // namespace gridgemm::detail
