#include "kernels/links/nccl.h"

#include <fmt/format.h>

#include <filesystem>
#include <vector>

namespace fleetpeak::kernels {
namespace {

std::vector<std::string> nccl_files(const std::string& place) {
  constexpr const char* name = "libnccl.so.2";
  if (place.empty()) return {name, std::string("/usr/local/cuda/lib64/") + name};
  const std::filesystem::path path = std::filesystem::absolute(place);
  if (std::error_code unknown; !std::filesystem::is_directory(path, unknown)) return {path};
  return {path / name, path / "lib" / name};
}

}  // namespace

Nccl::Nccl(const std::string& place) {
  std::string refusal;
  for (const std::string& file : nccl_files(place)) {
    if ((library_ = dlopen(file.c_str(), RTLD_LAZY)) != nullptr) break;
    if (refusal.empty()) refusal = dlerror();
  }
  if (library_ == nullptr) throw NcclError(refusal);
#define FLEETPEAK_REQUIRE(function, ...)      \
  if (nccl::function.in(library_) == nullptr) \
    throw NcclError("the library has no " #function ", so it is not NCCL 2.7 or later");
  FLEETPEAK_NCCL_FUNCTIONS(FLEETPEAK_REQUIRE)
#undef FLEETPEAK_REQUIRE
}

std::string Nccl::version() const {
  int code = 0;
  call(nccl::ncclGetVersion, &code);
  // Up to 2.8 the minor version had one digit.
  const int major = code < 10'000 ? 1000 : 10'000;
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

std::string Nccl::file() const {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(nccl::ncclGetVersion.in(library_)), &found);
  return found.dli_fname;
}

std::string Nccl::new_address() const {
  nccl::Address address{};
  call(nccl::ncclGetUniqueId, &address);
  return {address.bytes.begin(), address.bytes.end()};
}

void Nccl::check(nccl::Status status, const char* call) const {
  if (status == nccl::success || status == nccl::in_progress) return;
  const bool refused = status == nccl::invalid_argument || status == nccl::invalid_usage;
  throw NcclError(fmt::format("{}: {}{}", call, nccl::ncclGetErrorString.in(library_)(status),
                              refused ? "; check NCCL's settings" : ""),
                  refused);
}

}  // namespace fleetpeak::kernels
