#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "core/handle.hpp"
#include "core/index.hpp"

namespace gridgemm::detail {

/// What a rank is doing and whether it is getting on, for messages and for a watchdog on another thread.
class ProgressMonitor {
 public:
  /// Says that some work has been finished.
  void beat() { ++beats_; }

  /// While the result lives, the rank is waiting for other ranks or for a device. Its end is a beat.
  [[nodiscard]] Handle<int> wait() {
    ++waits_;
    return {0, [this](int /*unused*/) {
              --waits_;
              beat();
            }};
  }

  /// While the result lives, honest work may take this much longer without a beat. Its end is one.
  [[nodiscard]] Handle<Index> expect(double seconds) {
    const auto whole = Index(std::min(seconds, 1e9));
    allowance_ += whole;
    return {whole, [this](Index given) {
              beat();
              allowance_ -= given;
            }};
  }

  /// The same, for moving that many bytes to a slow disk.
  [[nodiscard]] Handle<Index> expect_writing(Index bytes) { return expect(double(bytes) / 5e6); }

  /// Says that a collective call has failed here. Other ranks may never leave it, and so never hear of that.
  void fall_out(const std::string& error) {
    const std::lock_guard lock(mutex_);
    if (fallout_.empty()) fallout_ = error;
  }

  /// The first such error, or nothing.
  [[nodiscard]] std::string fallout() const {
    const std::lock_guard lock(mutex_);
    return fallout_;
  }

  [[nodiscard]] Index beats() const { return beats_; }
  [[nodiscard]] bool waiting() const { return waits_ > 0; }
  [[nodiscard]] Index allowance() const { return allowance_; }

  /// Such as "GPU 0", before another thread looks; and a literal such as "multiply".
  void set_devices(std::string devices) { devices_ = std::move(devices); }
  void set_phase(const char* phase) { phase_ = phase; }

  /// " (GPU 0), in the multiply phase", or as much of it as is known. It follows a rank and its host.
  [[nodiscard]] std::string whereabouts() const {
    const char* phase = phase_;
    return (devices_.empty() ? "" : " (" + devices_ + ")") +
           (phase == nullptr ? "" : std::string(", in the ") + phase + " phase");
  }

 private:
  std::atomic<Index> beats_ = 0;
  std::atomic<int> waits_ = 0;
  std::atomic<Index> allowance_ = 0;
  std::atomic<const char*> phase_ = nullptr;
  std::string devices_;
  mutable std::mutex mutex_;
  std::string fallout_;
};

}  // namespace gridgemm::detail
