#pragma once

#include <filesystem>
#include <functional>

#include "core/handle.hpp"

// Lets another thread end this process at any moment, such that no temporary file stays, and it knows whether
// a result has landed: has got its name.

namespace gridgemm::detail::io {

/// Runs `create`, which makes a file or a folder. While the result lives, withdraw() would remove that.
[[nodiscard]] Handle<int> make_temporary(const std::function<std::filesystem::path()>& create);

/// Runs the step that gives a result its name. After withdraw() it waits for the end instead.
void land(const std::function<void()>& step);

/// For the ranks that do not land the result. They cannot withdraw while `until_placed` runs, and if it
/// returns, the result has landed.
void await_landing(const std::function<void()>& until_placed);

/// Has land() call this first, so that a signal that is on its way can still stop it.
void before_landing(void (*pause)());

bool has_landed();

/// Removes what is temporary, and keeps any result from landing. False if it is too late for that. One
/// thread calls it, and if it returns true, soon ends the process.
bool withdraw();

}  // namespace gridgemm::detail::io
