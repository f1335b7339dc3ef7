// NVML, loaded at run time. Any function may be absent or answer "not supported".
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "worker/gpu/nvml_abi.h"

namespace fleetpeak::worker::nvml {

/// Loads and starts the library. Gives the cause where that fails.
std::optional<std::string> start();

/// Null until it has been loaded.
void* library();
std::string error_text(int status);

template <typename... Parameters>
int call(Symbol<int(Parameters...)> symbol, std::type_identity_t<Parameters>... arguments) {
  const auto function = symbol.in(library());
  return function != nullptr ? function(arguments...) : function_not_found;
}

/// For a function whose last parameter receives the answer.
template <typename... Parameters>
auto get(Symbol<int(Parameters...)> symbol, auto... arguments) {
  std::remove_pointer_t<std::tuple_element_t<sizeof...(Parameters) - 1, std::tuple<Parameters...>>> value{};
  return call(symbol, arguments..., &value) == success ? std::optional(value) : std::nullopt;
}

/// For a function whose last parameters are a buffer and its size. Empty where there is no answer.
std::string get_text(auto symbol, auto... arguments) {
  std::array<char, 128> text{};
  if (call(symbol, arguments..., text.data(), static_cast<unsigned>(text.size() - 1)) != success) return {};
  return text.data();
}

/// Asks for all of them in one call, which the driver can pass on as one.
void fill_fields(Handle device, std::span<FieldValue> fields);
std::optional<std::uint64_t> value_of(const FieldValue& field);
std::optional<std::uint64_t> get_field(Handle device, unsigned field, unsigned scope = 0);

/// As sysfs spells it.
std::string bus_id_of(const PciInfo& pci);

/// Process ids as the host sees them, which in a container are not the container's.
std::optional<std::vector<unsigned>> compute_processes(Handle device);

}  // namespace fleetpeak::worker::nvml
