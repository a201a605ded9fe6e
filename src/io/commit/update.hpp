#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "platform/communicator.hpp"

// An update in place: a job whose result replaces one of its inputs.

namespace gridgemm::detail {

namespace io {
class Update;
}

/// How an input's values lie to those that a result replaces.
enum class Replaced { none, partial, whole };

/// For each of these InputSet::home. Collective.
std::vector<Replaced> overlaps(const Communicator& comm, const std::string& result,
                               const std::vector<std::string>& homes);

/// Waits until no other job is updating `result`, and keeps them waiting while the returned object lives. The
/// inputs must be opened after this. Meanwhile it calls `waiting` on all ranks, which may throw on all.
/// Collective; only rank 0 gets an object.
std::shared_ptr<const io::Update> begin_update(const Communicator& comm, const std::string& result,
                                               const std::function<void()>& waiting);

namespace io {

/// The one that it replaces, whatever soft links its name went through.
const std::string& dataset_of(const Update& update);

/// Throws if what the update replaces no longer has the values that it had at the start.
void require_unchanged(const Update& update, ProgressMonitor& monitor);

}  // namespace io
}  // namespace gridgemm::detail
