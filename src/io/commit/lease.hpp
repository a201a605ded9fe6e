#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>

namespace gridgemm::detail::io {

/// Keeps other jobs away from something, from any node. It does not rely on the file system's locks, which
/// may be missing, or local to a node.
///
/// A job announces itself with an empty file, named for the subject, its node and its process. It has the
/// lease if it then finds no other live job's file, and otherwise withdraws. A job is alive while its file is
/// locked, and dead once its process is known to be gone. Failing both, it lives for a term after it last
/// touched its file, which it does every two seconds.
class Lease {
 public:
  enum class Attempt {
    taken,
    busy,
    in_doubt,  ///< if its holder is dead, it is free within the term
    no_folder
  };

  static constexpr std::chrono::seconds usual_term{30};

  Lease();
  Lease(Lease&&) noexcept;
  Lease& operator=(Lease&&) noexcept;
  ~Lease();

  /// The files' paths start with `subject`.
  Attempt try_take(const std::filesystem::path& subject, std::chrono::seconds term = usual_term);

  /// Tries again for as long as `goes_on` says.
  Attempt take(const std::filesystem::path& subject, const std::function<bool(Attempt)>& goes_on);

  /// It is not if another job has taken this one for dead.
  [[nodiscard]] bool is_held() const;
  void require_held() const;

 private:
  class Announcement;
  std::unique_ptr<Announcement> own_;
};

}  // namespace gridgemm::detail::io
