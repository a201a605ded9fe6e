#include "backend/mpi/mpi_transport.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

/// MPI allocates as much again for a reduction, outside our caps, so a message is never large.
constexpr Index largest_message = 8 * MiB;

struct WordType {
  MPI_Datatype type;
  Index bytes;
};

WordType word_type(Word word) {
  if (word == Word::f32) return {MPI_FLOAT, 4};
  return {word == Word::f64 ? MPI_DOUBLE : MPI_UINT64_T, 8};
}

class MpiTransport final : public Transport {
 public:
  MpiTransport(const Communicator& comm, WorkerMap worker_map)
      : comm_(comm), worker_map_(std::move(worker_map)) {}

  void connect(const Fiber& fiber) override {
    if (fiber.size == 1 || lines_.contains(fiber)) return;
    auto& lines = lines_[fiber];
    std::map<int, std::vector<int>>
        ranks;  // by each line's first worker, the order in which all ranks meet them
    const int end = std::min(worker_map_.starts[comm_.rank() + 1], fiber.workers);
    for (int worker = worker_map_.starts[comm_.rank()]; worker < end; ++worker)
      ranks[fiber.member(worker, 0)];
    for (auto& [first, members] : ranks) {
      for (int place = 0; place < fiber.size; ++place)
        members.push_back(worker_map_.rank_of(fiber.member(first, place)));
      members.erase(std::unique(members.begin(), members.end()), members.end());
      lines.emplace(first, Line{comm_.subset(members), members});
    }
  }

  void broadcast(const Fiber& fiber, std::span<const CollectiveArgs> arguments) override {
    for_each_message(fiber, arguments, [&](const Message& message) {
      const Part& lead = message.parts.front();
      std::byte* data = message.is_root ? fetch(lead, message.bytes) : host_address(lead);
      MPI_Request request = MPI_REQUEST_NULL;
      check_mpi(MPI_Ibcast(data, int(message.bytes), MPI_BYTE, message.root_rank, message.comm, &request),
                "MPI_Ibcast");
      complete({&request, 1});
      for (const Part& part : std::span(message.parts).subspan(message.is_root ? 1 : 0)) {
        deliver(data, part, message.bytes);
      }
    });
  }

  void reduce(const Fiber& fiber, Word word, std::span<const CollectiveArgs> arguments) override {
    const WordType unit = word_type(word);
    for_each_message(fiber, arguments, [&](const Message& message) {
      const auto count = int(message.bytes / unit.bytes);
      std::byte* sum = fetch(message.parts.front(), message.bytes);
      for (const Part& part : std::span(message.parts).subspan(1)) {
        check_mpi(MPI_Reduce_local(fetch(part, message.bytes), sum, count, unit.type, MPI_SUM),
                  "MPI_Reduce_local");
      }
      MPI_Request request = MPI_REQUEST_NULL;
      check_mpi(MPI_Ireduce(message.is_root ? MPI_IN_PLACE : sum, message.is_root ? sum : nullptr, count,
                            unit.type, MPI_SUM, message.root_rank, message.comm, &request),
                "MPI_Ireduce");
      complete({&request, 1});
      if (message.is_root) deliver(sum, message.parts.front(), message.bytes);
    });
  }

  void exchange(std::span<const SendRecv> exchanges) override {
    // A worker receives one message at most, so its number within its rank tells the messages apart.
    const auto tag = [&](int worker) { return worker - worker_map_.starts[worker_map_.rank_of(worker)]; };
    const auto inbox = [](const SendRecv& swap) {
      return Part{{swap.at.worker, swap.at.device, swap.at.bounce.last(swap.at.bounce.size() / 2)},
                  swap.incoming.data()};
    };
    std::vector<MPI_Request> requests;
    for (const SendRecv& swap : exchanges) {
      drain(swap.at);
      if (const auto bytes = narrow<int>(swap.incoming.size()); bytes > 0) {
        check_mpi(MPI_Irecv(host_address(inbox(swap)), bytes, MPI_BYTE, worker_map_.rank_of(swap.from),
                            tag(swap.at.worker), comm_.get(), &requests.emplace_back()),
                  "MPI_Irecv");
      }
      if (const auto bytes = narrow<int>(swap.outgoing.size()); bytes > 0) {
        check_mpi(
            MPI_Isend(fetch({swap.at, swap.outgoing.data()}, bytes), bytes, MPI_BYTE,
                      worker_map_.rank_of(swap.to), tag(swap.to), comm_.get(), &requests.emplace_back()),
            "MPI_Isend");
      }
    }
    complete(requests);
    for (const SendRecv& swap : exchanges)
      deliver(host_address(inbox(swap)), inbox(swap), std::ssize(swap.incoming));
  }

  void poll() override {}
  void abort() noexcept override {}

 private:
  /// The ranks that host a line's members.
  struct Line {
    Communicator comm;
    std::vector<int> ranks;
  };

  struct Part {
    Endpoint at;
    std::byte* data;
  };

  /// A piece of a segment, for this rank's members of one line. If the root is among them, it comes first.
  struct Message {
    MPI_Comm comm;
    int root_rank;
    bool is_root;
    std::vector<Part> parts;
    Index bytes;
  };

  void for_each_message(const Fiber& fiber, std::span<const CollectiveArgs> arguments,
                        const std::function<void(const Message&)>& send) {
    for (const auto& [first, line] : lines_.at(fiber)) {
      std::vector<const CollectiveArgs*> members;
      for (const CollectiveArgs& party : arguments) {
        if (fiber.member(party.at.worker, 0) != first) continue;
        members.push_back(&party);
        drain(party.at);
      }
      const CollectiveArgs& any = *members.front();
      const Index limit =
          any.at.device->is_host() ? largest_message : std::min(largest_message, std::ssize(any.at.bounce));
      for (std::size_t s = 0; s < any.segments.size(); ++s) {
        const int root = fiber.member(first, any.segments[s].root);
        const auto root_rank =
            int(std::ranges::find(line.ranks, worker_map_.rank_of(root)) - line.ranks.begin());
        for (Index done = 0; done < any.segments[s].bytes; done += limit) {
          Message message{line.comm.get(),
                          root_rank,
                          root_rank == line.comm.rank(),
                          {},
                          std::min(limit, any.segments[s].bytes - done)};
          for (const CollectiveArgs* party : members) {
            message.parts.insert(party->at.worker == root ? message.parts.begin() : message.parts.end(),
                                 {party->at, party->buffer + party->segments[s].offset + done});
          }
          send(message);
        }
      }
    }
  }

  void complete(std::span<MPI_Request> requests) const {
    const auto waiting = comm_.monitor()->wait();
    wait_all(requests);
  }

  static std::byte* host_address(const Part& part) {
    return part.at.device->is_host() ? part.data : part.at.bounce.data();
  }

  std::byte* fetch(const Part& part, Index bytes) {
    copy(part.at, part.data, host_address(part), bytes);
    return host_address(part);
  }

  void deliver(const std::byte* from, const Part& part, Index bytes) {
    copy(part.at, from, part.data, bytes);
  }

  void copy(const Endpoint& at, const std::byte* from, std::byte* to, Index bytes) {
    if (from == to || bytes == 0) return;
    at.device->copy_bytes(Queue::comm, from, to, bytes);
    drain(at);
  }

  void drain(const Endpoint& at) {
    auto& event = events_[at.worker];
    if (!event) event = at.device->make_event();
    event->record(Queue::comm);
    while (!event->wait_for(1)) {
    }
  }

  const Communicator& comm_;
  WorkerMap worker_map_;
  std::map<Fiber, std::map<int, Line>> lines_;
  std::map<int, std::unique_ptr<Event>> events_;
};

}  // namespace

std::unique_ptr<Transport> make_mpi_transport(const Communicator& comm, const WorkerMap& worker_map) {
  return std::make_unique<MpiTransport>(comm, worker_map);
}

}  // namespace gridgemm::detail
