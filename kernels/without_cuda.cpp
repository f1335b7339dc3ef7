// Stands in for the kernels in a build that found no CUDA toolkit.
#include "kernels/device.h"
#include "kernels/links/communicator.h"

namespace fleetpeak::kernels {
namespace {

[[noreturn]] void refuse() {
  throw CudaError(built_without_cuda,
                  "this fleetpeak was built without a CUDA toolkit and cannot measure a GPU");
}

}  // namespace

struct Device::State {};

std::vector<DeviceInfo> list_devices() { refuse(); }
Device::Device(int /*ordinal*/) { refuse(); }
Device::~Device() = default;
std::optional<Measurement> Device::run(const Request& /*request*/) { refuse(); }
std::unique_ptr<Communicator> open_communicator(const Nccl& /*nccl*/, const Membership& /*membership*/) {
  refuse();
}

}  // namespace fleetpeak::kernels
