#include "check/device_site.hpp"

namespace gridgemm::detail {

DeviceSite::DeviceSite(const Team& team, const Means& means, const Claim& claim, Operands operands,
                       Index step)
    : team_(team),
      event_(means.event),
      pinned_(means.pinned.data()),
      claim_(claim),
      operands_(std::move(operands)),
      streams_(step > 0) {
  locals = {{0, &means.device, means.memory.data()}};
  room = std::ssize(means.memory);
  pinned_bytes = std::ssize(means.pinned);
  if (streams_) longest_k = step;
}

Share DeviceSite::owned(Role role, int /*worker*/) const {
  const auto [m, n, k] = claim_.shape;
  if (!claim_.has(role)) return {};
  return {Runs::range(0, role == Role::inner ? 1
                         : role == Role::b   ? k
                                             : m),
          Runs::range(0, role == Role::a || role == Role::inner ? k : n)};
}

void DeviceSite::for_each_block(const LocalWorker& /*local*/, Role role, const Share& part,
                                const Visit& visit) {
  const Share all{Runs::range(0, part.rows.count), Runs::range(0, part.cols.count)};
  if (role == Role::c || role == Role::old_c)
    return visit(operands_(role, {}).sub(part.rows, part.cols), all);
  const Runs& wanted = role == Role::b ? part.rows : part.cols;
  for (Index from = wanted.start / longest_k * longest_k; from < wanted.start + wanted.count;
       from += longest_k) {
    const Runs depth = Runs::range(0, claim_.shape.k).slice(from, longest_k);
    const Runs here = wanted.within(from, from + longest_k);
    const kernels::Pages block = operands_(role, depth);
    if (role == Role::b) {
      visit(block.sub(here.shifted(-from), part.cols), {here.shifted(-wanted.start), all.cols});
    } else {
      visit(block.sub(part.rows, here.shifted(-from)), {all.rows, here.shifted(-wanted.start)});
    }
  }
}

void DeviceSite::wait(const LocalWorker& /*local*/) {
  event_.record(queue);
  team_.await(event_);
}

}  // namespace gridgemm::detail
