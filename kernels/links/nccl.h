// NCCL, loaded at run time.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

#include "kernels/links/nccl_abi.h"

namespace fleetpeak::kernels {

/// The library is absent, or one of its calls failed. The cause may lie with any rank.
struct NcclError : std::runtime_error {
  explicit NcclError(const std::string& what, bool was_refused = false)
      : runtime_error(what), refused(was_refused) {}
  /// NCCL would not do it, as under a setting that forbids it. No link is at fault.
  bool refused;
};

/// Each member throws NcclError.
class Nccl {
 public:
  /// `place` is the library's file, a folder that holds it, or empty for the usual places.
  explicit Nccl(const std::string& place);

  /// "2.28.9".
  std::string version() const;
  std::string file() const;
  /// Where this process waits for the other ranks.
  std::string new_address() const;

  void check(nccl::Status status, const char* call) const;

  template <class... Parameters>
  void call(Symbol<nccl::Status(Parameters...)> symbol, std::type_identity_t<Parameters>... arguments) const {
    check(symbol.in(library_)(arguments...), symbol.name);
  }

 private:
  void* library_ = nullptr;
};

}  // namespace fleetpeak::kernels
