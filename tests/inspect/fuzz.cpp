// For libFuzzer; fuzz.sh builds and runs it.
#include <cstdint>
#include <cstdlib>

#include "tests/inspect/read_anything.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto report = fleetpeak::testing::read_anything({reinterpret_cast<const char*>(data), size});
  if (report && !fleetpeak::pb::Report().ParseFromString(report->SerializeAsString())) std::abort();
  return 0;
}
