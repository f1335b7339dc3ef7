// Puts a type of a vendor's header into the words of our own declarations, so that the two can be compared.
#pragma once

#include <type_traits>

namespace fleetpeak::vendor_types {

/// Specialised for each of the vendor's structs, and for the enums that we do not pass as an int.
template <typename T>
struct Translation
    : std::conditional<std::is_enum_v<T> &&
                           sizeof(std::conditional_t<std::is_enum_v<T>, T, char>) == sizeof(int),
                       int, T> {};

template <typename T>
using Ours = typename Translation<T>::type;

template <typename T>
struct Translation<const T> : std::add_const<Ours<T>> {};
template <typename T>
struct Translation<T*> : std::add_pointer<Ours<T>> {};
template <typename Result, typename... Parameters>
struct Translation<Result(Parameters...)> : std::type_identity<Ours<Result>(Ours<Parameters>...)> {};

}  // namespace fleetpeak::vendor_types

#define FLEETPEAK_TRANSLATE(theirs, ours) \
  template <>                             \
  struct fleetpeak::vendor_types::Translation<theirs> : std::type_identity<ours> {}

#define FLEETPEAK_EXPECT_SYMBOL(name, ...) \
  EXPECT_TRUE((std::is_same_v<::fleetpeak::vendor_types::Ours<decltype(::name)>, __VA_ARGS__>)) << #name;
