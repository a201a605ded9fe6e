#include "driver/wrapping.hpp"

#include "core/error.hpp"
#include "runtime/host_array.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {
namespace {

/// The kind of memory that a share is in, which is not empty.
Memory locate(const Worker& worker, const View& share) {
  const Index least = View::dense(nullptr, share.type, share.rows.count, share.cols.count, share.order).ld;
  const auto fault = [&](const std::string& text) {
    return bad_input("worker {} owns {}x{} elements of a matrix, but {}", worker.number(), share.rows.count,
                     share.cols.count, text);
  };
  if (share.data == nullptr) throw fault("has no array");
  if (share.ld < least) throw fault(fmt::format("its leading dimension is {}", share.ld));
  if (double(share.ld) * double(share.bytes()) / double(least) > 0x1p60)
    throw fault("its leading dimension is too large");

  const std::byte* last =
      share.data + share.offset(share.rows.count - 1, share.cols.count - 1) * size_of(share.type);
  Memory memory = worker.device().locate(share.data);
  if (memory != worker.device().locate(last)) {
    if (memory == Memory::device) throw fault("its array ends outside the GPU's memory");
    memory = Memory::pageable;
  }
  const bool whole_elements = memory == Memory::device && !worker.device().is_host();
  const Index alignment = size_of(make_type(whole_elements && is_complex(share.type), is_double(share.type)));
  if (reinterpret_cast<std::uintptr_t>(share.data) % alignment != 0)
    throw fault(fmt::format("its array is not aligned to {} bytes", alignment));
  return memory;
}

}  // namespace

Matrix wrap_arrays(Context& context, const Distribution& layout, Type type, Order order,
                   const std::vector<Array>& arrays) {
  const Communicator& comm = context.comm();
  const std::vector<Worker>& workers = context.team().workers();
  std::vector<View> shares;
  // A worker that owns nothing may have any pointer, so it follows the others.
  Index nearest = Index(Memory::pageable);
  Index furthest = Index(Memory::device);
  const auto locate_all = [&] {
    if (arrays.size() > workers.size())
      throw bad_input("there are {} arrays for a rank with {} workers", arrays.size(), workers.size());
    for (const Worker& worker : workers) {
      const Share share = layout.share(worker.number());
      const Array array = shares.size() < arrays.size() ? arrays[shares.size()] : Array{};
      View& view = shares.emplace_back(
          View::dense(static_cast<std::byte*>(array.data), type, share.rows.count, share.cols.count, order));
      if (view.empty()) continue;
      if (array.ld != 0) view.ld = array.ld;
      const auto memory = Index(locate(worker, view));
      nearest = std::min(nearest, memory);
      furthest = std::max(furthest, memory);
    }
  };
  comm.agree(std::cref(locate_all));  // by reference, which allocates nothing
  furthest = comm.max(furthest);
  nearest = comm.min(nearest);
  const auto memory = Memory(furthest);
  if (Memory(nearest) == Memory::device && memory != Memory::device)
    throw Error(Status::bad_input, "a matrix is on the GPU for some workers, and in host memory for others",
                true);

  const int first = workers.front().number();
  if (memory != Memory::pageable)
    return Matrix::wrap({layout, memory == Memory::device ? Residence::device : Residence::host, order}, type,
                        first, std::move(shares));
  std::vector<OwnedArray> owned;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    if (!shares[i].empty()) owned.push_back({layout.share(workers[i].number()), shares[i]});
  }
  const Store::Header header{layout.rows.extent, layout.cols.extent, type, order, size_of(type)};
  const bool whole = comm.size() == 1 && owned.size() == 1;
  return Matrix::wrap({layout, Residence::file, order}, type, first, std::move(shares))
      .through(make_host_arrays(header, std::move(owned), whole, context.copiers()));
}

}  // namespace gridgemm::detail
