#pragma once

#include <dlfcn.h>

namespace fleetpeak {

/// A function of a library that is loaded at run time, with its declared type.
template <typename Signature>
struct Symbol {
  const char* name;

  /// Null where the library, or this function of it, is absent.
  Signature* in(void* library) const {
    return library != nullptr ? reinterpret_cast<Signature*>(dlsym(library, name)) : nullptr;
  }
};

}  // namespace fleetpeak

/// For a library's list of functions. A test takes the same list to the vendor's header, so a name or a type
/// that is wrong does not compile there.
#define FLEETPEAK_DECLARE_SYMBOL(name, ...) inline constexpr Symbol<__VA_ARGS__> name{#name};
