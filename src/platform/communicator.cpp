#include "platform/communicator.hpp"

#include <array>
#include <numeric>
#include <optional>
#include <thread>

#include "core/clock.hpp"
#include "core/error.hpp"
#include "platform/node.hpp"

namespace gridgemm::detail {

void check_mpi(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw failure("{} failed: {}", call, text.data());
}

void wait_all(std::span<MPI_Request> requests) {
  constexpr double spin_seconds = 200e-6;
  constexpr int polls_per_nap = 32;  // a poll moves only a few fragments of a large message
  const Stopwatch waited;
  for (int polls = 1, done = 0;; ++polls) {
    check_mpi(MPI_Testall(narrow<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE),
              "MPI_Testall");
    if (done != 0) return;
    if (polls % polls_per_nap == 0 && waited.seconds() > spin_seconds) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

Communicator::Communicator(MPI_Comm owned, std::shared_ptr<ProgressMonitor> monitor)
    : comm_(owned,
            [](MPI_Comm comm) {
              int finalized = 0;
              MPI_Finalized(&finalized);
              if (finalized == 0) MPI_Comm_free(&comm);
            }),
      monitor_(std::move(monitor)) {
  check_mpi(MPI_Comm_set_errhandler(owned, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  check_mpi(MPI_Comm_rank(owned, &rank_), "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(owned, &size_), "MPI_Comm_size");
}

Communicator Communicator::duplicate(MPI_Comm comm) {
  MPI_Comm copy = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(comm, &copy), "MPI_Comm_dup");
  return {copy, std::make_shared<ProgressMonitor>()};
}

Communicator Communicator::twin() const {
  Communicator copy = duplicate(get());
  copy.monitor_ = monitor_;
  return copy;
}

Communicator Communicator::node() const {
  MPI_Comm local = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(get(), MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &local),
            "MPI_Comm_split_type");
  return {local, monitor_};
}

void Communicator::agree(const std::function<void()>& work) const {
  std::optional<Error> error;
  try {
    work();
  } catch (const std::exception& thrown) {
    error = as_error(thrown);
  }
  const auto culprit = int(min(Index{error ? rank_ : size_}));
  if (culprit == size_) return;
  if (min(Index{error ? 1 : 0}) == 0 && error) {
    const std::string message =
        fmt::format("rank {} on {}{}: {}", rank_, host_name(), monitor_->whereabouts(), error->what());
    error = Error(error->status(), message, false, error->cause(), rank_);
  }
  throw_everywhere(error, culprit);
}

void Communicator::throw_everywhere(const std::optional<Error>& error, int root) const {
  const Error own = error.value_or(failure(""));
  std::array numbers{int(own.status()), int(own.cause()), own.rank().value_or(-1)};
  const auto waiting = monitor_->wait();
  check_mpi(MPI_Bcast(numbers.data(), numbers.size(), MPI_INT, root, get()), "MPI_Bcast");
  const auto [status, cause, rank] = numbers;
  throw Error(Status(status), broadcast(own.what(), root), true, Cause(cause),
              rank < 0 ? std::nullopt : std::optional(rank));
}

void Communicator::require_same(const char* subject, const std::string& text) const {
  const std::string first = broadcast(text);
  agree([&] {
    if (text != first)
      throw bad_input("{} is {} here, but {} on rank 0", with_option_names(subject), text, first);
  });
}

void Communicator::barrier() const {
  const auto waiting = monitor_->wait();
  check_mpi(MPI_Barrier(get()), "MPI_Barrier");
}

Index Communicator::max(Index value) const {
  if (size_ == 1) return value;
  const auto waiting = monitor_->wait();
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, get()), "MPI_Allreduce");
  return value;
}

double Communicator::max(double value) const {
  if (size_ == 1) return value;
  const auto waiting = monitor_->wait();
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, get()), "MPI_Allreduce");
  return value;
}

std::string Communicator::broadcast(std::string text, int root) const {
  const auto waiting = monitor_->wait();
  int length = narrow<int>(text.size());
  check_mpi(MPI_Bcast(&length, 1, MPI_INT, root, get()), "MPI_Bcast");
  text.resize(length);
  check_mpi(MPI_Bcast(text.data(), length, MPI_CHAR, root, get()), "MPI_Bcast");
  return text;
}

std::string Communicator::pass(const std::string& text, int from, int to) const {
  const auto waiting = monitor_->wait();
  if (rank_ == from && from != to)
    check_mpi(MPI_Send(text.data(), narrow<int>(text.size()), MPI_CHAR, to, 0, get()), "MPI_Send");
  if (rank_ != to) return "";
  if (from == to) return text;
  MPI_Status status;
  check_mpi(MPI_Probe(from, 0, get(), &status), "MPI_Probe");
  int length = 0;
  check_mpi(MPI_Get_count(&status, MPI_CHAR, &length), "MPI_Get_count");
  std::string theirs(length, '\0');
  check_mpi(MPI_Recv(theirs.data(), length, MPI_CHAR, from, 0, get(), MPI_STATUS_IGNORE), "MPI_Recv");
  return theirs;
}

std::vector<std::string> Communicator::all_gather(const std::string& text) const {
  const auto waiting = monitor_->wait();
  const int length = narrow<int>(text.size());
  std::vector<int> lengths(size_);
  check_mpi(MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, get()), "MPI_Allgather");
  std::vector<int> starts(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string joined(starts.back() + lengths.back(), '\0');
  check_mpi(MPI_Allgatherv(text.data(), length, MPI_CHAR, joined.data(), lengths.data(), starts.data(),
                           MPI_CHAR, get()),
            "MPI_Allgatherv");
  std::vector<std::string> texts(size_);
  for (int rank = 0; rank < size_; ++rank) texts[rank] = joined.substr(starts[rank], lengths[rank]);
  return texts;
}

void Communicator::all_reduce(void* values, Index count, int element_bytes,
                              MPI_User_function* combine) const {
  if (size_ == 1 || count == 0) return;
  const auto waiting = monitor_->wait();
  MPI_Datatype raw_type = MPI_DATATYPE_NULL;
  check_mpi(MPI_Type_contiguous(element_bytes, MPI_BYTE, &raw_type), "MPI_Type_contiguous");
  check_mpi(MPI_Type_commit(&raw_type), "MPI_Type_commit");
  const Handle<MPI_Datatype> type(raw_type, [](MPI_Datatype used) { MPI_Type_free(&used); });
  MPI_Op raw_op = MPI_OP_NULL;
  check_mpi(MPI_Op_create(combine, 1, &raw_op), "MPI_Op_create");
  const Handle<MPI_Op> op(raw_op, [](MPI_Op used) { MPI_Op_free(&used); });
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, values, narrow<int>(count), type.get(), op.get(), get()),
            "MPI_Allreduce");
}

}  // namespace gridgemm::detail
