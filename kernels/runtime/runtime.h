// The CUDA runtime's errors as exceptions, and owners for its handles.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <type_traits>
#include <vector>

#include "kernels/runtime/records.h"

namespace fleetpeak::kernels {

/// Throws CudaError unless the call succeeded.
void check(cudaError_t status, const char* call);

int attribute(cudaDeviceAttr which, int ordinal);

/// Whether the program holds code for this kernel that the current device and its driver can run, on all SMs
/// at once.
bool can_run(const void* kernel);
template <class Arguments>
bool can_run(void (*kernel)(Arguments)) {
  return can_run(reinterpret_cast<const void*>(kernel));
}

template <auto destroy>
struct Destroy {
  // An error here repeats one that has been reported.
  template <class Pointee>
  void operator()(Pointee* handle) const {
    destroy(handle);
  }
};
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

using DeviceMemory = Owned<std::byte*, cudaFree>;
DeviceMemory allocate_on_device(std::size_t bytes);

/// Kernels can reach it under the same address.
using PinnedMemory = Owned<std::byte*, cudaFreeHost>;
PinnedMemory allocate_pinned(std::size_t bytes);

using Event = Owned<cudaEvent_t, cudaEventDestroy>;
Event make_event();
double seconds_between(const Event& start, const Event& stop);

class Stream {
 public:
  /// Where blocks of both wait for room on an SM, those of a high stream get it.
  enum class Priority { high, low };
  explicit Stream(Priority priority = Priority::high);
  cudaStream_t get() const { return stream_.get(); }

  void fill(void* to, int byte, std::size_t bytes) const;
  void copy(void* to, const void* from, std::size_t bytes) const;
  void record(const Event& event) const;
  void wait() const;

  template <class Arguments>
  void launch(void (*kernel)(Arguments), unsigned blocks, unsigned threads, std::size_t shared_bytes,
              Arguments arguments, unsigned cluster_blocks = 1) const {
    launch_code(reinterpret_cast<const void*>(kernel), blocks, threads, shared_bytes, &arguments,
                cluster_blocks);
  }

  template <class Record>
  std::vector<Record> download(const Record* from, std::size_t count) const {
    std::vector<Record> records(count);
    copy(records.data(), from, count * sizeof(Record));
    wait();
    return records;
  }

  /// Runs what `lead_in` and `timed` put into this stream, calls `under_load` (if set) meanwhile, and returns
  /// the event time of the timed part. The work goes to the card as one graph, so that a host thread that is
  /// slow or descheduled leaves no gap in it.
  double run_batch(const std::function<void()>& lead_in, const std::function<void()>& timed,
                   const std::function<void()>& under_load) const;

 private:
  void launch_code(const void* kernel, unsigned blocks, unsigned threads, std::size_t shared_bytes,
                   void* arguments, unsigned cluster_blocks) const;

  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Event start_;
  Event stop_;
};

}  // namespace fleetpeak::kernels
