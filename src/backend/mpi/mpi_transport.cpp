#include "backend/mpi/mpi_transport.hpp"

#include <map>

#include "backend/mpi/ring.hpp"

namespace gridgemm::detail {
namespace {

class MpiTransport final : public Transport {
 public:
  MpiTransport(const Communicator& comm, WorkerMap worker_map)
      : messenger_(comm), worker_map_(std::move(worker_map)) {}

  void connect(const Fiber& /*fiber*/) override {}
  void disconnect(const Fiber& /*fiber*/) override {}

  void broadcast(const Fiber& fiber, std::span<const CollectiveArgs> arguments) override {
    on_each_line(fiber, std::nullopt, arguments);
  }

  void reduce(const Fiber& fiber, Word word, std::span<const CollectiveArgs> arguments) override {
    on_each_line(fiber, word, arguments);
  }

  void exchange(std::span<const Message> outgoing, std::span<const Message> incoming) override {
    // Messages to one worker have one tag, and both ends take them in the order of their senders.
    const auto tag = [&](int to) { return to - worker_map_.starts[worker_map_.rank_of(to)]; };
    const std::vector<std::byte*> inboxes = on_host(incoming, 1);
    const std::vector<std::byte*> outboxes = on_host(outgoing, 0);
    std::vector<MPI_Request> requests;
    for (std::size_t i = 0; const auto& [at, to, data] : outgoing) {
      messenger_.drain(at);
      messenger_.copy(at, data.data(), outboxes[i], std::ssize(data));
      requests.push_back(messenger_.send(outboxes[i++], std::ssize(data), worker_map_.rank_of(to), tag(to)));
    }
    for (std::size_t i = 0; const auto& [at, from, data] : incoming) {
      messenger_.drain(at);
      requests.push_back(
          messenger_.receive(inboxes[i++], std::ssize(data), worker_map_.rank_of(from), tag(at.worker)));
    }
    messenger_.complete(requests);
    for (std::size_t i = 0; const auto& [at, from, data] : incoming)
      messenger_.copy(at, inboxes[i++], data.data(), std::ssize(data));
  }

  void poll() override {}
  void abort() noexcept override {}

 private:
  /// All ranks take the lines in the order of their first workers.
  void on_each_line(const Fiber& fiber, std::optional<Word> sum, std::span<const CollectiveArgs> arguments) {
    std::map<int, std::vector<CollectiveArgs>> lines;
    for (const CollectiveArgs& member : arguments) {
      lines[fiber.member(member.at.worker, 0)].push_back(member);
      messenger_.drain(member.at);
    }
    for (const auto& [first, members] : lines) pass_round_ring(messenger_, worker_map_, fiber, members, sum);
  }

  /// Where MPI finds each message: in place, or in that half of a GPU's bounce buffer.
  static std::vector<std::byte*> on_host(std::span<const Message> messages, std::size_t half) {
    std::vector<std::byte*> places;
    std::map<int, std::size_t> used;
    for (const auto& [at, peer, data] : messages) {
      places.push_back(at.device->is_host()
                           ? data.data()
                           : at.bounce.data() + half * at.bounce.size() / 2 + used[at.worker]);
      used[at.worker] += data.size();
    }
    return places;
  }

  Messenger messenger_;
  WorkerMap worker_map_;
};

}  // namespace

std::unique_ptr<Transport> make_mpi_transport(const Communicator& comm, const WorkerMap& worker_map) {
  return std::make_unique<MpiTransport>(comm, worker_map);
}

}  // namespace gridgemm::detail
