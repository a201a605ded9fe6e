// Shared mappings stand in for CUDA's IPC, so that the protocol is tested without a GPU.

#include "backend/mpi/ipc_transport.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

#include "backend/cpu/cpu_device.hpp"
#include "core/error.hpp"
#include "tests/mpi/support.hpp"

namespace gridgemm::detail {
namespace {

constexpr Index words = 1024;
constexpr Index word_bytes = sizeof(std::uint64_t);
int own_file = -1;
bool refuses = false;
Index added = 0;
std::uint64_t allocation = 1;

Handle<std::byte*> map(int file) {
  void* memory = mmap(nullptr, words * word_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return {static_cast<std::byte*>(memory), [](std::byte* used) { munmap(used, words * word_bytes); }};
}

const Ipc by_files{[](Device& /*device*/, std::byte* /*memory*/) {
                     Ipc::MemoryHandle path{};
                     fmt::format("/proc/{}/fd/{}", getpid(), own_file)
                         .copy(path.allocation.data(), path.allocation.size() - 1);
                     return path;
                   },
                   [](Device& /*device*/, const Ipc::MemoryHandle& path) {
                     if (refuses) throw failure("not allowed");
                     const Handle<int> file(open(path.allocation.data(), O_RDWR), close);
                     return map(file.get());
                   },
                   [](Device& /*device*/, Word /*word*/, const std::byte* from, std::byte* to, Index bytes) {
                     for (Index i = 0; i < bytes / word_bytes; ++i, ++added)
                       reinterpret_cast<std::uint64_t*>(to)[i] +=
                           reinterpret_cast<const std::uint64_t*>(from)[i];
                   },
                   [](const std::byte* /*memory*/) noexcept { return allocation; }};

/// The parameter is a rank that can map nothing, or -1.
class IpcTransportTest : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (comm.size() < 2) GTEST_SKIP() << "needs two ranks";
    ASSERT_EQ(ftruncate(own_file = file.get(), words * word_bytes), 0);
    refuses = comm.rank() == GetParam();
    added = 0;
    std::iota(workers.starts.begin(), workers.starts.end(), 0);
    transport = make_ipc_transport(comm, workers, *device, by_files);
    transport->share(
        {{{buffer.get(), [freed = freed](std::byte* /*memory*/) { *freed = true; }}, words * word_bytes}});
    for (Index i = 0; i < words; ++i) word(i) = first_value(comm.rank(), i);
  }
  void TearDown() override {
    if (transport) transport->share({});
  }

  static std::uint64_t first_value(int rank, Index i) { return Index{10'000} * (rank + 1) + i; }
  std::uint64_t& word(Index i) { return reinterpret_cast<std::uint64_t*>(buffer.get())[i]; }
  Endpoint endpoint() { return {comm.rank(), device.get(), bounce}; }

  /// Of 0, 10, 20 words and so on, whose roots go round a line twice. Each rank has them at its own offset.
  static std::vector<Segment> segments(const Fiber& fiber, int rank) {
    std::vector<Segment> all;
    for (Index i = 0, at = rank; i < std::min(2 * fiber.size, 12); at += 10 * i++)
      all.push_back({int(i % fiber.size), at * word_bytes, 10 * i * word_bytes});
    return all;
  }

  /// Lines of neighbours, and lines across those.
  std::vector<Fiber> fibers() const {
    const int all = comm.size() / 2 * 2;
    return {{2, 1, all}, {all / 2, 2, all}, {comm.size(), 1, comm.size()}};
  }

  Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  WorkerMap workers{std::vector<int>(comm.size() + 1)};
  std::unique_ptr<Device> device = std::move(make_cpu_devices(1, 1).front());
  Handle<int> file{memfd_create("buffer", 0), close};
  Handle<std::byte*> buffer = map(file.get());
  std::vector<std::byte> bounce = std::vector<std::byte>(4096);
  std::shared_ptr<bool> freed = std::make_shared<bool>(false);
  std::unique_ptr<Transport> transport;
};

TEST_P(IpcTransportTest, BroadcastsAndReducesOnAnyLines) {
  const int me = comm.rank();
  for (const Fiber& fiber : fibers()) {
    for (const bool reduces : {false, true}) {
      if (me >= fiber.workers) continue;
      for (Index i = 0; i < words; ++i) word(i) = first_value(me, i);
      const std::vector<Segment> mine = segments(fiber, me);
      const std::array arguments{CollectiveArgs{endpoint(), buffer.get(), mine}};
      reduces ? transport->reduce(fiber, Word::u64, arguments) : transport->broadcast(fiber, arguments);

      for (const auto& [root, offset, bytes] : mine) {
        for (Index i = offset / word_bytes; i < (offset + bytes) / word_bytes; ++i) {
          const auto of = [&](int place) {
            return first_value(fiber.member(me, place), i - me + fiber.member(me, place));
          };
          std::uint64_t sum = 0;
          for (int place = 0; place < fiber.size; ++place) sum += of(place);
          if (reduces && root != fiber.place(me)) continue;
          ASSERT_EQ(word(i), reduces ? sum : of(root));
        }
      }
    }
  }
  // A rank that maps nothing sends its own lines through MPI, and no others.
  EXPECT_EQ(added > 0,
            GetParam() == -1 || (me > 1 && me < comm.size() / 2 * 2) || (me == 1 && comm.size() > 3));
}

TEST_P(IpcTransportTest, ExchangesWithAllOthers) {
  const int me = comm.rank();
  std::vector<Message> outgoing;
  std::vector<Message> incoming;
  for (int peer = 0; peer < comm.size(); ++peer) {
    if (peer == me) continue;
    outgoing.push_back({endpoint(), peer, {buffer.get() + peer * word_bytes, word_bytes}});
    incoming.push_back({endpoint(), peer, {buffer.get() + (500 + peer) * word_bytes, word_bytes}});
  }
  transport->exchange(outgoing, incoming);
  for (const Message& message : incoming) EXPECT_EQ(word(500 + message.peer), first_value(message.peer, me));
}

TEST_P(IpcTransportTest, MapsArraysOnAllRanksOrOnNone) {
  const int next = (comm.rank() + 1) % comm.size();
  const View own = View::dense(buffer.get(), Type::f64, 3 + comm.rank(), 2, Order::column_major);
  const auto mapped = transport->map(own, std::array{next});
  ASSERT_EQ(mapped.has_value(), GetParam() == -1);
  for (const Mapping& mapping : mapped ? std::span(*mapped) : std::span<const Mapping>()) {
    EXPECT_EQ(mapping.array.ld, 3 + next);
    EXPECT_EQ(reinterpret_cast<const std::uint64_t*>(mapping.array.data)[5], first_value(next, 5));
  }
  comm.barrier();
}

TEST_P(IpcTransportTest, RanksThatEndTogetherFreeTheirBuffersAtOnce) {
  comm.barrier();
  transport.reset();
  EXPECT_TRUE(*freed);
}

TEST_P(IpcTransportTest, ABufferThatALateNeighbourHadMappedGoesWithTheNextTransportUnlessItWasReset) {
  const bool late = comm.rank() == comm.size() - 1;
  if (!late) transport.reset();
  EXPECT_FALSE(*freed);
  comm.barrier();
  transport.reset();

  const std::uint64_t before = std::exchange(allocation, 77);
  make_ipc_transport(comm, workers, *device, by_files);
  EXPECT_EQ(*freed, late);
  allocation = before;
  make_ipc_transport(comm, workers, *device, by_files);
  EXPECT_TRUE(*freed);
}

INSTANTIATE_TEST_SUITE_P(RankThatCannotMap, IpcTransportTest, testing::Values(-1, 0));

}  // namespace
}  // namespace gridgemm::detail
