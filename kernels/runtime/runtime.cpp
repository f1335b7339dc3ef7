#include "kernels/runtime/runtime.h"

#include <fmt/format.h>

#include "kernels/runtime/measurement.h"

namespace fleetpeak::kernels {
namespace {

using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;

Graph capture(cudaStream_t stream, const std::function<void()>& enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  cudaGraph_t graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    // A stream that is left capturing would fail every later test.
    cudaStreamEndCapture(stream, &graph);
    const Graph discarded(graph);
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
  return Graph(graph);
}

/// Whether the kernel's clusters can cover all SMs at once, with one block on each. A cluster stays within a
/// GPC, so an SM may be left over. Its block would run after the others, and the card would look slow.
bool clusters_cover_device(const void* kernel, const cudaFuncAttributes& attributes) {
  const int width = attributes.requiredClusterWidth;
  if (width <= 1) return true;
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "cudaGetDevice");
  const int sms = attribute(cudaDevAttrMultiProcessorCount, ordinal);
  if (sms % width != 0) return false;

  const auto allow_shared = [&](int bytes) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
          "cudaFuncSetAttribute");
  };
  // Too much for two blocks to share an SM.
  const int shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor, ordinal) / 2 + 1;
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {static_cast<unsigned>(width), 1, 1};
  cudaLaunchConfig_t launch{};
  launch.gridDim.x = sms;
  launch.blockDim.x = attributes.maxThreadsPerBlock;
  launch.dynamicSmemBytes = shared_bytes;
  launch.attrs = &cluster;
  launch.numAttrs = 1;
  int clusters = 0;
  allow_shared(shared_bytes);
  const cudaError_t status = cudaOccupancyMaxActiveClusters(&clusters, kernel, &launch);
  allow_shared(attributes.maxDynamicSharedSizeBytes);
  // A device that cannot tell gets the next kernel of the catalog.
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess && clusters * width >= sms;
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  throw CudaError(status, fmt::format("{}: {} ({}), {}", call, cudaGetErrorName(status),
                                      static_cast<int>(status), cudaGetErrorString(status)));
}

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "cudaDeviceGetAttribute");
  return value;
}

bool can_run(const void* kernel) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel);
  switch (status) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorInvalidPtx:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
      // Or a library would later take the error for its own.
      cudaGetLastError();
      return false;
    default:
      check(status, "cudaFuncGetAttributes");
      return clusters_cover_device(reinterpret_cast<const void*>(kernel), attributes);
  }
}

DeviceMemory allocate_on_device(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "cudaMalloc");
  return DeviceMemory(static_cast<std::byte*>(memory));
}

PinnedMemory allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "cudaHostAlloc");
  return PinnedMemory(static_cast<std::byte*>(memory));
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "cudaEventCreate");
  return Event(event);
}

double seconds_between(const Event& start, const Event& stop) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cudaEventElapsedTime");
  return milliseconds / 1e3;
}

Stream::Stream(Priority priority) : start_(make_event()), stop_(make_event()) {
  cudaStream_t stream = nullptr;
  // Lower numbers come first, and the default is the last.
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority == Priority::high ? -1 : 0),
        "cudaStreamCreateWithPriority");
  stream_.reset(stream);
}

void Stream::launch_code(const void* kernel, unsigned blocks, unsigned threads, std::size_t shared_bytes,
                         void* arguments, unsigned cluster_blocks) const {
  cudaLaunchAttribute cluster{.id = cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {cluster_blocks, 1, 1};
  const cudaLaunchConfig_t config{blocks, threads,  shared_bytes,
                                  get(),  &cluster, cluster_blocks > 1 ? 1U : 0U};
  check(cudaLaunchKernelExC(&config, kernel, &arguments), "cudaLaunchKernel");
}

void Stream::fill(void* to, int byte, std::size_t bytes) const {
  check(cudaMemsetAsync(to, byte, bytes, get()), "cudaMemsetAsync");
}

void Stream::copy(void* to, const void* from, std::size_t bytes) const {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, get()), "cudaMemcpyAsync");
}

void Stream::record(const Event& event) const {
  check(cudaEventRecord(event.get(), get()), "cudaEventRecord");
}

void Stream::wait() const { check(cudaStreamSynchronize(get()), "cudaStreamSynchronize"); }

double Stream::run_batch(const std::function<void()>& lead_in, const std::function<void()>& timed,
                         const std::function<void()>& under_load) const {
  const auto record_in_graph = [this](const Event& event) {
    check(cudaEventRecordWithFlags(event.get(), get(), cudaEventRecordExternal), "cudaEventRecordWithFlags");
  };
  const Graph graph = capture(get(), [&] {
    lead_in();
    record_in_graph(start_);
    timed();
    record_in_graph(stop_);
  });
  cudaGraphExec_t handle = nullptr;
  check(cudaGraphInstantiateWithFlags(&handle, graph.get(), 0), "cudaGraphInstantiateWithFlags");
  const Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable(handle);
  check(cudaGraphLaunch(handle, get()), "cudaGraphLaunch");
  if (under_load) under_load();
  wait();
  return seconds_between(start_, stop_);
}

}  // namespace fleetpeak::kernels
