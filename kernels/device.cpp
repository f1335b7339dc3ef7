#include "kernels/device.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "kernels/harness/rig.h"
#include "kernels/memory/memory_harness.h"
#include "kernels/pipes/families.h"
#include "kernels/screen/screen.h"

namespace fleetpeak::kernels {
namespace {

bool portable_only() {
  const char* const value = std::getenv("FLEETPEAK_PORTABLE");
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace

struct Device::State {
  explicit State(int device)
      : ordinal(device),
        cc(attribute(cudaDevAttrComputeCapabilityMajor, device) * 10 +
           attribute(cudaDevAttrComputeCapabilityMinor, device)),
        pipe_harness(device, stream),
        memory_harness(device, stream) {}

  /// Null unless this build has the kernel, in code that this card can run.
  const Pipe* pipe(std::string_view kernel) const {
    const auto found = std::ranges::find(pipes, kernel, &Pipe::kernel);
    return found != pipes.end() && can_run(found->entry) ? &*found : nullptr;
  }

  std::optional<Kernel> choose_kernel(std::string_view test) const {
    for (const Kernel& kernel : find_kernels(test, catalog_cc)) {
      if (!kernel.is_pipe || pipe(kernel.name) != nullptr) return kernel;
    }
    return std::nullopt;
  }

  Rig rig() {
    const auto pipe_of = [this](std::string_view test) {
      const std::optional<Kernel> kernel = choose_kernel(test);
      return kernel ? pipe(kernel->name) : nullptr;
    };
    return {ordinal, cc,           catalog_cc,
            stream,  pipe_harness, memory_harness,
            screen,  pipe_of,      [this](std::string_view kernel) { return pipe(kernel); }};
  }

  int ordinal;
  int cc;
  int catalog_cc = portable_only() ? future_cc : cc;
  std::vector<Pipe> pipes = all_pipes();
  Stream stream;
  PipeHarness pipe_harness;
  MemoryHarness memory_harness;
  std::unique_ptr<Screen> screen;
  Clock::time_point warm_until;
};

Device::Device(int ordinal) {
  check(cudaSetDevice(ordinal), "cudaSetDevice");
  state_ = std::make_unique<State>(ordinal);
}

Device::~Device() = default;

std::optional<Measurement> Device::run(const Request& request) {
  if (!find_kernel(request.test, state_->catalog_cc)) return std::nullopt;
  // The current device belongs to the calling thread, and another Device may have changed it.
  check(cudaSetDevice(state_->ordinal), "cudaSetDevice");
  // Every target has this kernel, and it draws too little power to hold the clock down.
  const Pipe* const warm_up = state_->pipe("mad.lo.u32");
  if (warm_up == nullptr) {
    throw CudaError(
        cudaErrorNoKernelImageForDevice,
        fmt::format("cudaErrorNoKernelImageForDevice (209), CUDA {}.{} built nothing that the driver can "
                    "load on compute capability {}.{}",
                    CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10, state_->cc / 10, state_->cc % 10));
  }
  const std::optional<Kernel> kernel = state_->choose_kernel(request.test);
  if (!kernel) return std::nullopt;
  if (Clock::now() > state_->warm_until) state_->pipe_harness.warm_up(*warm_up);
  std::optional<Measurement> result = std::get<Runner*>(kernel->runner)(state_->rig(), request);
  if (!result) return std::nullopt;
  state_->warm_until = Clock::now() + std::chrono::milliseconds(500);
  if (result->launches == 0 && result->verified) {
    throw CudaError(
        cudaErrorLaunchOutOfResources,
        request.test + ": no launch had all SMs from start to end; is the card shared or partitioned?");
  }
  // A soak chooses its own.
  if (result->kernel.name.empty()) result->kernel = *kernel;
  return result;
}

}  // namespace fleetpeak::kernels
