#include "io/commit/interruption.hpp"

#include <atomic>
#include <list>
#include <mutex>

namespace gridgemm::detail::io {
namespace {

namespace fs = std::filesystem;

struct State {
  std::mutex mutex;  ///< withdraw() keeps it
  std::list<fs::path> temporary;
  int awaiting = 0;
  bool withdrawn = false;
  std::atomic<bool> landed = false;
  std::atomic<void (*)()> pause = nullptr;
};

State& state() {
  static auto* const only = new State;  // a library's outputs may outlive static destructors
  return *only;
}

void count_awaiting(int more) {
  const std::lock_guard lock(state().mutex);
  state().awaiting += more;
}

}  // namespace

Handle<int> make_temporary(const std::function<fs::path()>& create) {
  const std::lock_guard lock(state().mutex);
  const auto entry = state().temporary.insert(state().temporary.begin(), create());
  return {0, [entry](int /*unused*/) {
            const std::lock_guard again(state().mutex);
            state().temporary.erase(entry);
          }};
}

void land(const std::function<void()>& step) {
  if (const auto pause = state().pause.load()) pause();
  const std::lock_guard lock(state().mutex);
  step();
  state().landed = true;
}

void await_landing(const std::function<void()>& until_placed) {
  count_awaiting(1);
  const Handle<int> awaiting(-1, count_awaiting);
  until_placed();
  state().landed = true;
}

void before_landing(void (*pause)()) { state().pause = pause; }

bool has_landed() { return state().landed; }

bool withdraw() {
  if (state().withdrawn) return true;
  std::unique_lock lock(state().mutex);
  if (state().landed || state().awaiting > 0) return false;
  lock.release();
  state().withdrawn = true;
  for (const fs::path& path : state().temporary) {
    std::error_code error;
    for (int tries = 0; tries < 3 && (tries == 0 || error); ++tries)  // the job may still be adding files
      fs::remove_all(path, error);
  }
  return true;
}

}  // namespace gridgemm::detail::io
