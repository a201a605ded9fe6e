#pragma once

#include "check/device_site.hpp"
#include "check/freivalds.hpp"
#include "driver/driver.hpp"

namespace gridgemm::detail {

/// Runs small products side by side, on the first worker of a rank that is alone in its context. Such a
/// product is one GEMM, which needs no plan and would leave most of a GPU idle. Each entry has a queue of its
/// own, and checks its result there, so the host only launches and waits.
class StreamPool {
 public:
  static constexpr std::size_t count = 8;

  /// `context` must outlive this.
  explicit StreamPool(Context& context) : context_(context) {}

  /// `gram` says that its b is a view of its a.
  [[nodiscard]] bool suits(const Product& product, const Choices& choices, bool gram) const;

  /// Starts a product that suits, after the caller's stream if there is one. Fewer than `count` are under
  /// way. The caller keeps the operands until it is complete. The result is empty if the check has no room.
  Completion start(const Product& product, bool gram, bool check, std::optional<void*> stream);

  /// Frees the memory of the entries, which are idle.
  void release();

 private:
  struct Entry {
    std::unique_ptr<Device> device;
    std::unique_ptr<Event> done;
    Buffer pinned;
    Buffer scratch;  ///< the check's vectors, and then the old C
    std::optional<DeviceSite> site;
    std::optional<Freivalds> test;
    bool busy = false;
  };

  Entry& idle_entry();
  bool make_room(Entry& entry, Index bytes);

  Context& context_;
  std::array<Entry, count> entries_;
};

}  // namespace gridgemm::detail
