#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/handle.hpp"
#include "core/index.hpp"
#include "platform/progress_monitor.hpp"

namespace gridgemm::detail {

/// Throws unless `status` is MPI_SUCCESS.
void check_mpi(int status, const char* call);

/// Completes the requests. It sleeps between polls once the wait is long, to leave the core to a GEMM.
void wait_all(std::span<MPI_Request> requests);

/// A communicator that we own. Everything but the getters is collective.
class Communicator {
 public:
  /// A duplicate of the caller's, so that our messages never meet theirs.
  static Communicator duplicate(MPI_Comm comm);

  /// The same ranks, for messages that must not meet this one's.
  [[nodiscard]] Communicator twin() const;

  /// The ranks that share memory with this one.
  [[nodiscard]] Communicator node() const;

  [[nodiscard]] MPI_Comm get() const { return comm_.get(); }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// This rank's. A communicator that is made from this one shares it.
  [[nodiscard]] const std::shared_ptr<ProgressMonitor>& monitor() const { return monitor_; }

  /// Runs `work`, which must not leave another rank waiting when it throws. If it throws anywhere, every rank
  /// throws the lowest such rank's error, marked on_all_ranks(). The message names the rank unless all
  /// failed.
  void agree(const std::function<void()>& work) const;

  /// Throws the root's error on all ranks.
  [[noreturn]] void throw_everywhere(const std::optional<Error>& error, int root) const;

  /// Throws bad input on all ranks unless they give the same text, which describes `subject`.
  void require_same(const char* subject, const std::string& text) const;

  void barrier() const;
  [[nodiscard]] Index max(Index value) const;
  [[nodiscard]] Index min(Index value) const { return -max(-value); }
  [[nodiscard]] double max(double value) const;
  [[nodiscard]] std::string broadcast(std::string text, int root = 0) const;

  /// The text of rank `from`, on rank `to`; nothing on the others, which need not call.
  [[nodiscard]] std::string pass(const std::string& text, int from, int to) const;

  [[nodiscard]] std::vector<std::string> all_gather(const std::string& text) const;

  /// Combines the ranks' arrays, element by element, with the commutative `T::merge(const T&)`.
  template <class T>
  void merge(std::span<T> values) const {
    all_reduce(values.data(), std::ssize(values), sizeof(T),
               [](void* from, void* into, int* count, MPI_Datatype*) {
                 for (int i = 0; i < *count; ++i)
                   static_cast<T*>(into)[i].merge(static_cast<const T*>(from)[i]);
               });
  }

 private:
  Communicator(MPI_Comm owned, std::shared_ptr<ProgressMonitor> monitor);
  void all_reduce(void* values, Index count, int element_bytes, MPI_User_function* combine) const;

  Handle<MPI_Comm> comm_;
  std::shared_ptr<ProgressMonitor> monitor_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace gridgemm::detail
