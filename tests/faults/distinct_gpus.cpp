// Preloaded, this shows one GPU as several, and holds the CUDA back end to the rules that several have. It
// prints each violation once, and the process then fails as it ends. addr2line turns a place into a function.
//
//   DISTINCT_GPUS=N          how many there are
//   DISTINCT_GPUS_CURRENT=G  the thread that first counts them has made GPU G current, as a caller may have
//   DISTINCT_GPUS_IGNORE=K   the K-th cudaSetDevice does nothing, as if its guard had been left out
//
// cuBLAS and NCCL have runtimes of their own, which see only the real GPU. Copies, waits, queries and freeing
// are not checked, as CUDA allows them across GPUs.

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nccl.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

constexpr int unknown = -1;

int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  return text == nullptr ? otherwise : std::atoi(text);
}

const int gpus = setting("DISTINCT_GPUS", 2);
thread_local int current = 0;

bool exists(int gpu) { return gpu >= 0 && gpu < gpus; }

/// The libraries come with a module that is loaded privately, where RTLD_NEXT does not look.
void* find_real(const char* name) {
  for (const std::string& library :
       {"libcudart.so." + std::to_string(CUDART_VERSION / 1000),
        "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR), "libnccl.so." + std::to_string(NCCL_MAJOR)}) {
    void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (void* function = handle == nullptr ? nullptr : dlsym(handle, name)) return function;
  }
  std::fprintf(stderr, "distinct GPUs: no library has %s\n", name);
  std::abort();
}

// Some names are macros for those of later versions.
#define QUOTED(name) #name
#define REAL(function)                                                                            \
  [] {                                                                                            \
    static const auto found = reinterpret_cast<decltype(&function)>(find_real(QUOTED(function))); \
    return found;                                                                                 \
  }()

struct Allocation {
  std::size_t bytes = 0;
  int gpu = unknown;
};

struct Kernel {
  std::string name;
  std::vector<std::size_t> parameters;  ///< their sizes
};

struct Books {
  std::mutex mutex;
  std::map<const void*, int> owners;  ///< of streams, events, handles and communicators
  std::map<std::uintptr_t, Allocation> allocations;
  std::map<const void*, cudaStream_t> blas_streams;
  std::map<const void*, const void*> functions;  ///< by the handles that they are launched with
  std::map<const void*, Kernel> kernels;
  std::map<std::pair<const void*, int>, std::size_t> shared_limits;  ///< by function and GPU
  std::set<std::string> said;
  long checks = 0;
  int violations = 0;
};

Books& books = *new Books;  // never destroyed, since calls come until the process ends

[[gnu::destructor]] void report() {
  if (books.checks == 0) return;
  std::fprintf(stderr, "distinct GPUs: %d violations in %ld checks\n", books.violations, books.checks);
  std::fflush(nullptr);
  if (books.violations > 0) _exit(1);
}

void tag(const void* object, int gpu) {
  const std::lock_guard lock(books.mutex);
  books.owners[object] = gpu;
}

int owner(const void* object) {
  const std::lock_guard lock(books.mutex);
  const auto found = books.owners.find(object);
  return found == books.owners.end() ? unknown : found->second;
}

int stream_owner(cudaStream_t stream) {
  return stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread ? current
                                                                                          : owner(stream);
}

/// Unknown for host memory, which every GPU may use if it is pinned.
int memory_owner(const void* pointer) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  const std::lock_guard lock(books.mutex);
  const auto after = books.allocations.upper_bound(address);
  if (after == books.allocations.begin()) return unknown;
  const auto& [start, allocation] = *std::prev(after);
  return address - start < allocation.bytes ? allocation.gpu : unknown;
}

/// One call, while it lasts. Those that the libraries make within it are not judged.
class Call {
 public:
  Call(const char* name, const void* caller) : name_(name), caller_(caller) { ++depth; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { --depth; }

  void require(bool holds, const std::string& rule, const std::string& detail, bool is_certain = true) const {
    if (depth > 1) return;
    const std::lock_guard lock(books.mutex);
    ++books.checks;
    if (holds || !books.said.insert(rule + std::to_string(reinterpret_cast<std::uintptr_t>(caller_))).second)
      return;
    Dl_info place{.dli_fname = "?"};
    dladdr(caller_, &place);
    std::fprintf(stderr, "distinct GPUs: %s: %s: %s (%s), at %s+%#tx\n", is_certain ? "violation" : "suspect",
                 name_, rule.c_str(), detail.c_str(), place.dli_fname,
                 static_cast<const char*>(caller_) - static_cast<const char*>(place.dli_fbase));
    if (is_certain) ++books.violations;
  }

  void same(const std::string& rule, int gpu, int wanted, bool is_certain = true) const {
    if (gpu != unknown && wanted != unknown)
      require(gpu == wanted, rule, "GPU " + std::to_string(gpu) + ", not " + std::to_string(wanted),
              is_certain);
  }

  void uses_handle(const void* handle) const {
    same("the handle's GPU must be current", current, owner(handle));
  }

  /// Work of a cuBLAS handle or an NCCL communicator.
  void works(const void* object, cudaStream_t stream, std::initializer_list<const void*> buffers) const {
    same("the stream must be on the GPU that works", stream_owner(stream), owner(object));
    for (const void* buffer : buffers)
      same("the buffers must be on the GPU that works", memory_owner(buffer), owner(object));
  }

  void multiplies(cublasHandle_t handle, std::initializer_list<const void*> buffers) const {
    std::unique_lock lock(books.mutex);
    cudaStream_t stream = books.blas_streams[handle];
    lock.unlock();
    uses_handle(handle);
    works(handle, stream, buffers);
  }

  void launches(const void* function, void** arguments, std::size_t shared_bytes, cudaStream_t stream) const {
    std::unique_lock lock(books.mutex);
    const auto [entry, is_new] = books.kernels.try_emplace(function);
    if (is_new) entry->second = describe(function);
    const Kernel& kernel = entry->second;
    const int gpu = current;
    const std::size_t limit = std::max(books.shared_limits[{function, gpu}], std::size_t{48} << 10);
    lock.unlock();

    same(kernel.name + " needs its stream's GPU current", gpu, stream_owner(stream));
    require(shared_bytes <= limit, kernel.name + " needs its shared memory allowed on each GPU",
            "GPU " + std::to_string(gpu));
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
      for (std::size_t at = 0; at + sizeof(void*) <= kernel.parameters[i]; at += sizeof(void*)) {
        const void* word = nullptr;
        std::memcpy(&word, static_cast<const char*>(arguments[i]) + at, sizeof word);
        const int holder = memory_owner(word);
        if (holder == unknown || holder == stream_owner(stream)) continue;
        // Padding may hold what is left of another worker's pointer: further into a structure, or beside a
        // small int.
        const bool is_certain = at == 0 && std::uint32_t(reinterpret_cast<std::uintptr_t>(word)) >= 256;
        same(kernel.name + " needs memory of its own GPU in argument " + std::to_string(i) + ", byte " +
                 std::to_string(at),
             holder, stream_owner(stream), is_certain);
      }
    }
  }

 private:
  static Kernel describe([[maybe_unused]] const void* function) {
    Kernel kernel{"a kernel"};
#if CUDART_VERSION >= 12040
    if (const char* name = nullptr; REAL(cudaFuncGetName)(&name, function) == cudaSuccess) kernel.name = name;
    for (std::size_t offset = 0, size = 0;
         REAL(cudaFuncGetParamInfo)(function, kernel.parameters.size(), &offset, &size) == cudaSuccess;)
      kernel.parameters.push_back(size);
    REAL(cudaGetLastError)();  // asking past the last parameter is an error
#endif
    return kernel;
  }

  static inline thread_local int depth = 0;
  const char* name_;
  const void* caller_;
};

#define CALL Call(__func__, __builtin_return_address(0))

/// Tags what a call has made, if it succeeded.
template <class Status>
Status made(Status status, auto* const* object) {
  if (status == Status{}) tag(*object, current);
  return status;
}

/// Within a group, NCCL fills in a new communicator only at the end.
thread_local std::vector<std::pair<ncclComm_t*, int>> promised;
thread_local int open_groups = 0;

ncclResult_t tag_communicators(ncclResult_t status) {
  if (open_groups > 0) return status;
  for (const auto& [comm, gpu] : promised) tag(*comm, gpu);
  promised.clear();
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the libraries' names
#pragma GCC visibility push(default)
extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t status = REAL(cudaGetDeviceCount)(count);
  if (status != cudaSuccess) return status;
  *count = gpus;
  static std::once_flag once;
  std::call_once(once, [] {
    const int callers = setting("DISTINCT_GPUS_CURRENT", unknown);
    if (exists(callers) && REAL(cudaSetDevice)(0) == cudaSuccess) current = callers;
  });
  return status;
}

cudaError_t cudaGetDevice(int* gpu) {
  *gpu = current;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
  static const long ignored = setting("DISTINCT_GPUS_IGNORE", 0);
  static std::atomic<long> calls;
  if (!exists(gpu)) return cudaErrorInvalidDevice;
  if (++calls != ignored) current = gpu;
  return REAL(cudaSetDevice)(0);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  if (!exists(gpu)) return cudaErrorInvalidDevice;
  const cudaError_t status = REAL(cudaGetDeviceProperties)(properties, 0);
  properties->uuid.bytes[15] = char(gpu);
  properties->pciDomainID = 0xf000 + gpu;
  return status;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int gpu) {
  return exists(gpu) ? REAL(cudaDeviceGetAttribute)(value, attribute, 0) : cudaErrorInvalidDevice;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const cudaError_t status = REAL(cudaMemGetInfo)(free, total);
  *free /= gpus;
  *total /= gpus;
  return status;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  // REAL cannot tell it from the header's template of that name.
  static const auto real = reinterpret_cast<cudaError_t (*)(void**, std::size_t)>(find_real("cudaMalloc"));
  // A pointer to the end of one allocation must not be taken for the start of the next.
  const cudaError_t status = real(memory, bytes == 0 ? 0 : bytes + 1);
  const std::lock_guard lock(books.mutex);
  if (status == cudaSuccess) books.allocations[reinterpret_cast<std::uintptr_t>(*memory)] = {bytes, current};
  return status;
}

cudaError_t cudaFree(void* memory) {
  std::unique_lock lock(books.mutex);
  books.allocations.erase(reinterpret_cast<std::uintptr_t>(memory));
  lock.unlock();
  return REAL(cudaFree)(memory);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const cudaError_t status = REAL(cudaPointerGetAttributes)(attributes, pointer);
  if (const int gpu = memory_owner(pointer); gpu != unknown) attributes->device = gpu;
  return status;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return made(REAL(cudaStreamCreateWithPriority)(stream, flags, priority), stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return made(REAL(cudaEventCreateWithFlags)(event, flags), event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  CALL.same("the stream must be on the event's GPU", stream_owner(stream), owner(event));
  return REAL(cudaEventRecord)(event, stream);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  CALL.same("both events must be on one GPU", owner(end), owner(start));
  return REAL(cudaEventElapsedTime)(milliseconds, start, end);
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
    const std::lock_guard lock(books.mutex);
    books.shared_limits[{function, current}] = value;
  }
  return REAL(cudaFuncSetAttribute)(function, attribute, value);
}

// What <<<>>> becomes.
#if CUDART_VERSION >= 13000
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  const cudaError_t status = REAL(__cudaGetKernel)(kernel, function);
  const std::lock_guard lock(books.mutex);
  books.functions[*kernel] = function;
  return status;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               std::size_t shared_bytes, cudaStream_t stream) {
  std::unique_lock lock(books.mutex);
  const void* function = books.functions[kernel];
  lock.unlock();
  CALL.launches(function, arguments, shared_bytes, stream);
  return REAL(__cudaLaunchKernel)(kernel, grid, block, arguments, shared_bytes, stream);
}
#else
cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, cudaStream_t stream) {
  CALL.launches(function, arguments, shared_bytes, stream);
  return REAL(cudaLaunchKernel)(function, grid, block, arguments, shared_bytes, stream);
}
#endif

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  const Call call = CALL;
  return made(REAL(cublasCreate)(handle), handle);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  const Call call = CALL;
  call.uses_handle(handle);
  std::unique_lock lock(books.mutex);
  books.blas_streams.erase(handle);
  lock.unlock();
  return REAL(cublasDestroy)(handle);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  const std::lock_guard lock(books.mutex);
  books.blas_streams[handle] = stream;
  return REAL(cublasSetStream)(handle, stream);
}

#define GEMM(function, parameters, arguments) \
  cublasStatus_t function parameters {        \
    const Call call = CALL;                   \
    call.multiplies(handle, {a, b, c});       \
    return REAL(function) arguments;          \
  }
#define SHAPE \
  cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m, int64_t n, int64_t k
#define GEMMS(one, strided, T)                                                                        \
  GEMM(one,                                                                                           \
       (SHAPE, const T* alpha, const T* a, int64_t lda, const T* b, int64_t ldb, const T* beta, T* c, \
        int64_t ldc),                                                                                 \
       (handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc))                            \
  GEMM(strided,                                                                                       \
       (SHAPE, const T* alpha, const T* a, int64_t lda, long long step_a, const T* b, int64_t ldb,    \
        long long step_b, const T* beta, T* c, int64_t ldc, long long step_c, int64_t count),         \
       (handle, op_a, op_b, m, n, k, alpha, a, lda, step_a, b, ldb, step_b, beta, c, ldc, step_c, count))

GEMMS(cublasSgemm_64, cublasSgemmStridedBatched_64, float)
GEMMS(cublasDgemm_64, cublasDgemmStridedBatched_64, double)
GEMMS(cublasCgemm_64, cublasCgemmStridedBatched_64, cuComplex)
GEMMS(cublasZgemm_64, cublasZgemmStridedBatched_64, cuDoubleComplex)
GEMM(cublasGemmEx_64,
     (SHAPE, const void* alpha, const void* a, cudaDataType type_a, int64_t lda, const void* b,
      cudaDataType type_b, int64_t ldb, const void* beta, void* c, cudaDataType type_c, int64_t ldc,
      cublasComputeType_t compute, cublasGemmAlgo_t algorithm),
     (handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc, compute,
      algorithm))
GEMM(cublasGemmStridedBatchedEx_64,
     (SHAPE, const void* alpha, const void* a, cudaDataType type_a, int64_t lda, long long step_a,
      const void* b, cudaDataType type_b, int64_t ldb, long long step_b, const void* beta, void* c,
      cudaDataType type_c, int64_t ldc, long long step_c, int64_t count, cublasComputeType_t compute,
      cublasGemmAlgo_t algorithm),
     (handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, step_a, b, type_b, ldb, step_b, beta, c, type_c,
      ldc, step_c, count, compute, algorithm))

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t layout_a, const void* b,
                              cublasLtMatrixLayout_t layout_b, const void* beta, const void* c,
                              cublasLtMatrixLayout_t layout_c, void* d, cublasLtMatrixLayout_t layout_d,
                              const cublasLtMatmulAlgo_t* kernel, void* workspace,
                              std::size_t workspace_bytes, cudaStream_t stream) {
  const Call call = CALL;
  call.uses_handle(handle);
  call.works(handle, stream, {a, b, c, d, workspace});
  return REAL(cublasLtMatmul)(handle, operation, alpha, a, layout_a, b, layout_b, beta, c, layout_c, d,
                              layout_d, kernel, workspace, workspace_bytes, stream);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* count) {
  const Call call = CALL;
  call.uses_handle(handle);
  return REAL(cublasLtMatmulAlgoGetHeuristic)(handle, operation, a, b, c, d, preference, wanted, results,
                                              count);
}

ncclResult_t ncclGroupStart() {
  ++open_groups;
  return REAL(ncclGroupStart)();
}

ncclResult_t ncclGroupEnd() {
  --open_groups;
  return tag_communicators(REAL(ncclGroupEnd)());
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  promised.emplace_back(comm, current);
  return tag_communicators(REAL(ncclCommInitRankConfig)(comm, ranks, id, rank, config));
}

ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t* comm, ncclConfig_t* config) {
  promised.emplace_back(comm, owner(parent));
  return tag_communicators(REAL(ncclCommSplit)(parent, color, key, comm, config));
}

// NCCL makes a communicator's GPU current by itself.
#define TRANSFER(function, parameters, arguments, ...) \
  ncclResult_t function parameters {                   \
    const Call call = CALL;                            \
    call.works(comm, stream, {__VA_ARGS__});           \
    return REAL(function) arguments;                   \
  }
#define BOTH const void *from, void *to, std::size_t count, ncclDataType_t type
#define WHERE ncclComm_t comm, cudaStream_t stream

TRANSFER(ncclBroadcast, (BOTH, int root, WHERE), (from, to, count, type, root, comm, stream), from, to)
TRANSFER(ncclAllGather, (BOTH, WHERE), (from, to, count, type, comm, stream), from, to)
TRANSFER(ncclReduce, (BOTH, ncclRedOp_t op, int root, WHERE), (from, to, count, type, op, root, comm, stream),
         from, to)
TRANSFER(ncclReduceScatter, (BOTH, ncclRedOp_t op, WHERE), (from, to, count, type, op, comm, stream), from,
         to)
TRANSFER(ncclSend, (const void* from, std::size_t count, ncclDataType_t type, int peer, WHERE),
         (from, count, type, peer, comm, stream), from)
TRANSFER(ncclRecv, (void* to, std::size_t count, ncclDataType_t type, int peer, WHERE),
         (to, count, type, peer, comm, stream), to)
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
