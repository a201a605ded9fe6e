#include "io/commit/lease.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <optional>
#include <random>
#include <thread>

#include "core/error.hpp"
#include "io/commit/interruption.hpp"
#include "io/commit/scratch.hpp"

namespace gridgemm::detail::io {
namespace {

using namespace std::chrono_literals;
using Attempt = Lease::Attempt;

/// The same for all processes whose ids mean the same.
std::string node_mark() {
  std::error_code unknown;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string node = host.data() + fs::read_symlink("/proc/self/ns/pid", unknown).string();
  return fmt::format(".{:08x}.", std::uint32_t(std::hash<std::string>{}(node)));
}

/// Whether the process that a file of ours names, after its subject, was on this node and has ended.
bool has_ended(const std::string& holder) {
  const std::string node = node_mark();
  if (!holder.starts_with(node)) return false;
  const long process = std::strtol(&holder[node.size()], nullptr, 10);
  char first = 0;  // of its program's name, which a zombie has lost too
  return readlink(fmt::format("/proc/{}/exe", process).c_str(), &first, 1) < 0 && errno == ENOENT;
}

/// What another job's file means for this one: `taken` if that job is dead.
Attempt judge(const fs::path& file, const std::string& holder, std::time_t expired) {
  // Opening also refreshes the attributes that NFS has cached.
  const Handle<int> opened(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), close);
  if (opened.get() >= 0 && flock(opened.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return Attempt::busy;
  struct stat status {};
  // A file that names no holder has only its lock to speak for it.
  if (holder.empty() || lstat(file.c_str(), &status) != 0 || status.st_mtime < expired) return Attempt::taken;
  return status.st_uid == geteuid() && has_ended(holder) ? Attempt::taken : Attempt::in_doubt;
}

/// With this job's `own` file, it removes those of this user's dead jobs.
Attempt look_for_holders(const fs::path& subject, const fs::path& own, std::time_t expired) {
  const std::string prefix = subject.filename();
  for (const fs::path& file : entries_of(subject.parent_path())) {
    const std::string name = file.filename();
    if (file == own || (name != prefix && !name.starts_with(prefix + "."))) continue;
    const Attempt found = judge(file, name.substr(prefix.size()), expired);
    if (found != Attempt::taken) return found;
    if (!own.empty() && is_ours(file, S_IFREG)) unlink(file.c_str());
  }
  return Attempt::taken;
}

}  // namespace

class Lease::Announcement {
 public:
  explicit Announcement(const fs::path& subject)
      : path_(fmt::format("{}{}{}.{:06x}", subject.string(), node_mark(), getpid(),
                          std::random_device()() >> 8)),
        temporary_(make_temporary([&] {
          const int file = open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
          if (file < 0 && errno != ENOENT) throw cannot_write_in(path_.parent_path());
          if (file >= 0) file_ = {file, close};
          return path_;
        })) {}
  Announcement(const Announcement&) = delete;
  Announcement& operator=(const Announcement&) = delete;

  ~Announcement() {
    renewing_ = {};
    file_ = {};  // NFS would keep an open file under another name
    unlink(path_.c_str());
  }

  /// When it was last touched, by the file system's clock; nothing if it is gone.
  [[nodiscard]] std::optional<std::time_t> touched() const {
    struct stat status {};
    return lstat(path_.c_str(), &status) == 0 ? std::optional(status.st_mtime) : std::nullopt;
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

  void keep_alive() {
    flock(file_.get(), LOCK_EX);  // where it works, it also speaks for a job that is suspended
    renewing_ = std::jthread([file = file_.get()](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any woken;
      while (!woken.wait_for(lock, stop, 2s, [&] { return stop.stop_requested(); })) futimens(file, nullptr);
    });
  }

 private:
  fs::path path_;
  Handle<int> file_;
  Handle<int> temporary_;
  std::jthread renewing_;
};

Lease::Lease() = default;
Lease::Lease(Lease&&) noexcept = default;
Lease& Lease::operator=(Lease&&) noexcept = default;
Lease::~Lease() = default;

Attempt Lease::try_take(const fs::path& subject, std::chrono::seconds term) {
  // Jobs that only wait must not be in each other's way.
  if (const Attempt seen = look_for_holders(subject, {}, std::time(nullptr) - term.count());
      seen != Attempt::taken)
    return seen;
  auto own = std::make_unique<Announcement>(subject);
  const auto now = own->touched();
  if (!now) return Attempt::no_folder;
  if (const Attempt seen = look_for_holders(subject, own->path(), *now - term.count());
      seen != Attempt::taken)
    return seen;
  if (!own->touched()) return Attempt::no_folder;  // its last holder was removing it
  own->keep_alive();
  own_ = std::move(own);
  return Attempt::taken;
}

Attempt Lease::take(const fs::path& subject, const std::function<bool(Attempt)>& goes_on) {
  std::random_device entropy;
  for (auto pause = 20ms;; pause = std::min(2 * pause, 1000ms)) {
    const Attempt attempt = try_take(subject);
    if (attempt == Attempt::taken || !goes_on(attempt)) return attempt;
    std::this_thread::sleep_for(pause * std::uniform_real_distribution()(entropy));
  }
}

bool Lease::is_held() const { return own_ && own_->touched(); }

void Lease::require_held() const {
  if (!is_held()) throw failure("another job has taken over, as this one had fallen silent");
}

}  // namespace gridgemm::detail::io
