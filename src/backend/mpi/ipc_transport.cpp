#include "backend/mpi/ipc_transport.hpp"

#include <set>

#include "backend/mpi/ipc_leftovers.hpp"
#include "backend/mpi/messenger.hpp"
#include "backend/mpi/mpi_transport.hpp"

// Receivers pull. Processes take turns on a GPU, so each wait for a queue may last a turn of all the others.
// A call therefore waits only twice, however much it moves: until the data is there, and until it is taken.

namespace gridgemm::detail {
namespace {

/// Where a message lies among its sender's buffers.
struct Address {
  Index buffer = 0;
  Index offset = 0;
};

struct Exported {
  View array;
  Ipc::MemoryHandle handle;
};

class IpcTransport final : public Transport {
 public:
  IpcTransport(const Communicator& comm, const WorkerMap& worker_map, Device& device, const Ipc& ipc)
      : through_host_(make_mpi_transport(comm, worker_map)),
        comm_(comm),
        messenger_(comm),
        node_(comm.node()),
        lock_(NodeLock::take(node_)),
        device_(device),
        ipc_(ipc) {
    for (const std::string& rank : node_.all_gather(std::to_string(comm.rank())))
      neighbours_.push_back(std::stoi(rank));
    drop_leftovers();
  }

  ~IpcTransport() override {
    mapped_.clear();
    if (lock_) drop_when_unmapped(std::move(*lock_), std::move(buffers_), ipc_);
  }

  void connect(const Fiber& /*fiber*/) override {}
  void disconnect(const Fiber& /*fiber*/) override {}
  void poll() override {}
  void abort() noexcept override {}

  void share(const std::vector<SharedBuffer>& buffers) override {
    if (buffers.empty() && buffers_.empty()) return;
    mapped_.clear();
    pairs_.clear();
    if (!buffers_.empty()) node_.barrier();  // an owner may free only what nobody has mapped
    buffers_ = buffers;
    if (buffers_.empty()) return;

    std::vector<View> arrays;
    for (const SharedBuffer& buffer : buffers_) arrays.push_back({buffer.memory.get()});
    std::string reached;
    for (std::size_t i = 0; const std::string& theirs : node_.all_gather(export_arrays(arrays))) {
      const int rank = neighbours_[i++];
      if (rank != messenger_.rank()) mapped_[rank] = import_arrays(theirs);
      reached += mapped_[rank].empty() ? '0' : '1';
    }
    const std::vector<std::string> all = node_.all_gather(reached);
    for (std::size_t i = 0; i < all.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        if (all[i][j] == '1' && all[j][i] == '1') pairs_.insert(std::minmax(neighbours_[i], neighbours_[j]));
      }
    }
  }

  void broadcast(const Fiber& fiber, std::span<const CollectiveArgs> arguments) override {
    if (arguments.empty() || !joined(fiber)) return through_host_->broadcast(fiber, arguments);
    const auto [as_root, with_roots] = messages(fiber, arguments.front());
    pull(as_root, with_roots, std::nullopt);
  }

  void reduce(const Fiber& fiber, Word word, std::span<const CollectiveArgs> arguments) override {
    if (arguments.empty() || !joined(fiber)) return through_host_->reduce(fiber, word, arguments);
    const auto [as_root, with_roots] = messages(fiber, arguments.front());
    pull(with_roots, as_root, word);
  }

  void exchange(std::span<const Message> outgoing, std::span<const Message> incoming) override {
    const auto those = [&](std::span<const Message> all, bool near) {
      std::vector<Message> some;
      std::ranges::copy_if(all, std::back_inserter(some),
                           [&](const Message& one) { return joined(one.at.worker, one.peer) == near; });
      return some;
    };
    pull(those(outgoing, true), those(incoming, true), std::nullopt);
    through_host_->exchange(those(outgoing, false), those(incoming, false));
  }

  std::optional<std::vector<Mapping>> map(const View& own, std::span<const int> peers) override {
    messenger_.drain({messenger_.rank(), &device_});  // the queue may follow a stream that writes the array
    const std::vector<std::string> all = node_.all_gather(own.empty() ? "" : export_arrays({own}));
    std::vector<Mapping> mappings;
    for (const int peer : peers) {
      if (!joined(messenger_.rank(), peer)) break;
      const auto neighbour = std::ranges::find(neighbours_, peer) - neighbours_.begin();
      std::ranges::move(import_arrays(all.at(neighbour)), std::back_inserter(mappings));
    }
    if (comm_.min(Index{mappings.size() == peers.size()}) == 0) return std::nullopt;
    return mappings;
  }

 private:
  /// The arrays as text for other processes; nothing if they cannot be shared.
  [[nodiscard]] std::string export_arrays(const std::vector<View>& arrays) const try {
    if (!lock_) return "";
    std::string text;
    for (const View& array : arrays) {
      const Exported one{array, ipc_.export_memory(device_, array.data)};
      text.append(reinterpret_cast<const char*>(&one), sizeof one);
    }
    return text;
  } catch (const Error&) {
    return "";
  }

  /// All of them, or none.
  [[nodiscard]] std::vector<Mapping> import_arrays(const std::string& text) const try {
    if (!lock_) return {};
    std::vector<Mapping> all;
    Exported one;
    for (std::size_t at = 0; at < text.size(); at += sizeof one) {
      text.copy(reinterpret_cast<char*>(&one), sizeof one, at);
      Mapping& mapping = all.emplace_back(Mapping{one.array, ipc_.import_memory(device_, one.handle)});
      mapping.array.data = mapping.memory.get();
    }
    return all;
  } catch (const Error&) {
    return {};
  }

  [[nodiscard]] bool joined(int x, int y) const { return pairs_.contains(std::minmax(x, y)); }

  /// Whether all members of this rank's line are. They all find the same.
  [[nodiscard]] bool joined(const Fiber& fiber) const {
    const int me = messenger_.rank();
    for (int i = 0; i < fiber.size; ++i) {
      for (int j = 0; j < i; ++j) {
        if (!joined(fiber.member(me, i), fiber.member(me, j))) return false;
      }
    }
    return true;
  }

  /// A member's own segments, once for each other member; and the other segments, with their roots.
  static std::array<std::vector<Message>, 2> messages(const Fiber& fiber, const CollectiveArgs& member) {
    const int me = member.at.worker;
    std::vector<Message> as_root;
    std::vector<Message> with_roots;
    for (const auto& [root, offset, bytes] : member.segments) {
      const std::span data(member.buffer + offset, std::size_t(bytes));
      for (int place = 0; place < fiber.size && bytes > 0; ++place) {
        const Message message{member.at, fiber.member(me, place), data};
        if (message.peer == me) continue;
        if (root == fiber.place(me)) as_root.push_back(message);
        if (root == place) with_roots.push_back(message);
      }
    }
    return {as_root, with_roots};
  }

  [[nodiscard]] Address address_of(const std::byte* data) const {
    for (Index i = 0; const auto& [memory, bytes] : buffers_) {
      if (data >= memory.get() && data < memory.get() + bytes) return {i, data - memory.get()};
      ++i;
    }
    throw failure("internal error: a message lies outside the buffers that were shared");
  }

  /// Copies each incoming message from its sender, or adds it to what is there.
  void pull(std::span<const Message> outgoing, std::span<const Message> incoming, std::optional<Word> sum) {
    if (outgoing.empty() && incoming.empty()) return;
    const Endpoint& at = (outgoing.empty() ? incoming : outgoing).front().at;
    std::vector<Address> ours;
    for (const Message& message : outgoing) ours.push_back(address_of(message.data.data()));
    std::vector<Address> theirs(incoming.size());

    messenger_.drain(at);
    tell(outgoing, ours, incoming, theirs);
    for (std::size_t i = 0; const Message& message : incoming) {
      const auto [buffer, offset] = theirs[i++];
      const std::byte* from = mapped_.at(message.peer).at(buffer).memory.get() + offset;
      const auto bytes = std::ssize(message.data);
      sum ? ipc_.add(device_, *sum, from, message.data.data(), bytes)
          : device_.copy_bytes(Queue::comm, from, message.data.data(), bytes);
    }
    messenger_.drain(at);
    tell(incoming, theirs, outgoing, ours);  // an address that comes back may be written again
  }

  void tell(std::span<const Message> listeners, std::span<const Address> said,
            std::span<const Message> speakers, std::span<Address> heard) {
    std::vector<MPI_Request> requests;
    for (std::size_t i = 0; i < said.size(); ++i) {
      requests.push_back(
          messenger_.send(std::as_bytes(said.subspan(i)).data(), sizeof(Address), listeners[i].peer));
    }
    for (std::size_t i = 0; i < heard.size(); ++i) {
      requests.push_back(messenger_.receive(std::as_writable_bytes(heard.subspan(i)).data(), sizeof(Address),
                                            speakers[i].peer));
    }
    messenger_.complete(requests);
  }

  std::unique_ptr<Transport> through_host_;
  const Communicator& comm_;
  Messenger messenger_;
  Communicator node_;
  std::optional<NodeLock> lock_;  ///< without it, this rank shares nothing
  Device& device_;
  Ipc ipc_;
  std::vector<int> neighbours_;  ///< the ranks of `node_`
  std::vector<SharedBuffer> buffers_;
  std::map<int, std::vector<Mapping>> mapped_;  ///< the neighbours' buffers
  std::set<std::pair<int, int>> pairs_;         ///< of neighbours that have mapped each other's
};

}  // namespace

std::unique_ptr<Transport> make_ipc_transport(const Communicator& comm, const WorkerMap& worker_map,
                                              Device& device, const Ipc& ipc) {
  return std::make_unique<IpcTransport>(comm, worker_map, device, ipc);
}

}  // namespace gridgemm::detail
