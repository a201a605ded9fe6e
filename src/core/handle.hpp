#pragma once

#include <functional>
#include <utility>

namespace gridgemm::detail {

/// Owns one resource of a C library, such as a stream, a communicator or an HDF5 identifier.
/// `release` must not throw, and must not wait for another rank.
template <class T>
class Handle {
 public:
  Handle() = default;
  Handle(T value, std::function<void(T)> release) : value_(value), release_(std::move(release)) {}
  Handle(const Handle&) = delete;
  Handle(Handle&& other) noexcept { swap(other); }
  Handle& operator=(const Handle&) = delete;
  Handle& operator=(Handle&& other) noexcept {
    Handle(std::move(other)).swap(*this);
    return *this;
  }
  ~Handle() {
    if (release_) release_(value_);
  }

  [[nodiscard]] T get() const { return value_; }
  explicit operator bool() const { return bool(release_); }

  /// Hands the resource to the caller, who can then close it and see the status.
  T detach() {
    release_ = nullptr;
    return std::exchange(value_, T{});
  }

 private:
  void swap(Handle& other) noexcept {
    std::swap(value_, other.value_);
    release_.swap(other.release_);
  }

  T value_{};
  std::function<void(T)> release_;
};

}  // namespace gridgemm::detail
