#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/partial_sums.hpp"
#include "backend/residue_kernels.hpp"
#include "core/handle.hpp"
#include "core/queue.hpp"
#include "core/scalar.hpp"
#include "kernels/random/draw.hpp"
#include "kernels/scan/row_scan.hpp"
#include "platform/progress_monitor.hpp"

namespace gridgemm::detail {

class PageKernels;
namespace kernels {
struct CheckSteps;
struct MaskedCopy;
struct Pages;
struct Substitution;
}  // namespace kernels

/// A point in a queue's work. Until it is first recorded, it has been reached.
class Event {
 public:
  virtual ~Event() = default;

  /// Moves the event to the end of what `queue` holds now.
  virtual void record(Queue queue) = 0;

  /// Makes what is added to `queue` from now on wait for the event, as it stands now.
  virtual void hold(Queue queue) = 0;

  /// Whether it was reached within that time.
  virtual bool wait_for(double seconds) = 0;
};

/// A point in a queue's work whose time can be read afterwards.
class Stamp {
 public:
  virtual ~Stamp() = default;
  virtual void record(Queue queue) = 0;
  [[nodiscard]] virtual bool reached() const = 0;

  /// Seconds from another of this device's stamps. Both have been reached.
  [[nodiscard]] virtual double since(const Stamp& other) const = 0;
};

/// Kinds of memory, nearest first. To the CPU all memory is the device's.
enum class Memory { device, pinned, pageable };

/// How a local GEMM is computed.
enum class Precision {
  full,    ///< in the operands' precision, by the fastest kernel that we know of
  vendor,  ///< likewise, by one plain call of the vendor's GEMM: the benchmarks' baseline
  tf32,    ///< f32 on a GPU's tensor cores, which keep 11 bits of each operand
  bf16,    ///< f32 on them too, from operands that round_to_bf16 has written
};

/// A column-major GEMM, as BLAS takes it.
struct BlasCall {
  Type type = Type::f64;
  Shape shape;
  Op op_a = Op::n;
  Op op_b = Op::n;
  Scalar alpha;
  Scalar beta;
  const std::byte* a = nullptr;
  Index lda = 1;
  const std::byte* b = nullptr;
  Index ldb = 1;
  std::byte* c = nullptr;
  Index ldc = 1;
  Precision precision = Precision::full;
  Index count = 1;  ///< of such products, whose operands are these many elements apart
  Index stride_a = 0;
  Index stride_b = 0;
  Index stride_c = 0;
};

/// One worker's memory, queues and local kernels. A call adds work to a queue; it may also block the host
/// until earlier work is done, so the host must issue work in an order in which it can run.
///
/// Pointers are to the device's memory or, where a comment says "pinned", to what allocate_pinned() gave.
class Device {
 public:
  virtual ~Device() = default;

  /// Whether its memory is ordinary host memory.
  [[nodiscard]] virtual bool is_host() const = 0;

  /// What is free now, for this worker and its neighbours together.
  [[nodiscard]] virtual Index free_memory() const = 0;

  /// The same device with other queues, whose work may run beside this one's. They may all be one.
  [[nodiscard]] virtual std::unique_ptr<Device> twin() const = 0;

  /// Where a caller's pointer leads. Another device's memory is bad input.
  [[nodiscard]] virtual Memory locate(const void* pointer) const = 0;

  /// A caller's work on a GPU is unknown to our queues. The first makes them wait for what a cudaStream_t
  /// holds now. The second blocks the host until all work on the GPU is done.
  virtual void follow(void* stream) = 0;
  virtual void wait_until_idle() = 0;

  /// Aligned to 256 bytes. Releasing memory waits for the device's queues. Too little memory is bad input, as
  /// under a cap.
  virtual Handle<std::byte*> allocate(Index bytes) = 0;
  virtual Handle<std::byte*> allocate_pinned(Index bytes) = 0;

  /// Gives up released memory that it has kept for the next allocation.
  virtual void trim() {}

  virtual std::unique_ptr<Event> make_event() = 0;
  virtual std::unique_ptr<Stamp> make_stamp() = 0;

  /// Names the host's calls for NVIDIA's profilers, while the result lives.
  [[nodiscard]] virtual Handle<int> range(const char* /*name*/) { return {}; }

  /// A device that knows when its work is really under way, and not stuck, says so there.
  virtual void report_to(std::shared_ptr<ProgressMonitor> /*monitor*/) {}

  /// Either side may be pinned.
  virtual void copy_bytes(Queue queue, const std::byte* from, std::byte* to, Index bytes) = 0;

  /// to = from + beta * to, in any orders. Either side may be pinned, which is fastest for plain views of one
  /// order.
  void copy(Queue queue, const View& from, const View& to, Scalar beta = 0);

  /// to = beta * to. As in BLAS, beta = 0 overwrites NaN.
  void scale(Queue queue, const View& to, Scalar beta);

  /// Either side may be pinned.
  void copy_triangle(Queue queue, const kernels::MaskedCopy& work);

  /// On the compute queue. Its views are not empty.
  virtual void substitute(const kernels::Substitution& work) = 0;

  /// c = alpha * a * b + beta * c on the compute queue. The views are plain, and a conjugated one has the
  /// other order than c. As in BLAS, beta = 0 overwrites NaN. Without `partial_sums`, the call is the whole
  /// product.
  void gemm(Scalar alpha, const View& a, const View& b, Scalar beta, const View& c,
            Precision precision = Precision::full, const std::optional<PartialSums>& partial_sums = {});

  /// The same for each of c's pages; as one GEMM where they lie so that they form one.
  void gemm(Scalar alpha, kernels::Pages a, kernels::Pages b, Scalar beta, kernels::Pages c,
            const PartialSums& partial_sums);

  /// Fills `to` with these global rows and columns of the draw's random matrix.
  void fill_random(Queue queue, const View& to, const Runs& rows, const Runs& cols, kernels::Draw draw);

  /// Sets one result per row of a plain view that is not empty.
  virtual void scan_rows(Queue queue, const View& matrix, const kernels::RowScan& scan) = 0;

  virtual void check(Queue queue, kernels::CheckSteps steps) = 0;

  /// The most bytes per second that check() can read beside a GEMM, at less cost than after it.
  [[nodiscard]] virtual double check_rate_beside_gemm() const { return 0; }

  /// On the compute queue of a GPU: rows of f32 become lines of bf16, and zeros fill those.
  virtual void round_to_bf16(const View& from, const kernels::Planes& to) = 0;

  virtual ResidueKernels& residues() = 0;
  virtual PageKernels& pages() = 0;

 protected:
  /// Of PartialSums::workspace(), and like the vendor's own under no cap. It is allocated at the first call.
  std::byte* partial_sum_workspace();

 private:
  void gemm_in_partial_sums(const BlasCall& call, const PartialSums& partial_sums);
  Handle<std::byte*> partial_sum_workspace_;

  // In these, `to` is column-major and not empty.

  /// A null `from.data` stands for zeros.
  virtual void do_copy(Queue queue, const View& from, const View& to, const kernels::Wide& beta) = 0;
  virtual void do_copy_triangle(Queue queue, const kernels::MaskedCopy& work) = 0;
  virtual void do_gemm(const BlasCall& call) = 0;
  virtual void do_fill_random(Queue queue, const View& to, const Runs& rows, const Runs& cols,
                              bool transposed, kernels::Draw draw) = 0;
};

inline kernels::Wide wide(Scalar value) { return {value.real(), value.imag()}; }

}  // namespace gridgemm::detail
