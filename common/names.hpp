// Enumerations that users spell. Beside such an enumeration stands its spelling, in the same order:
//
//   enum class Routing { Adaptive, Ecmp };
//   constexpr auto names(Routing) { return std::array{"adaptive", "ecmp"}; }
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

template <class Enum>
concept Named = requires(Enum value) {
  names(value);
};

template <Named Enum>
std::string name_of(Enum value) {
  return names(value)[static_cast<size_t>(value)];
}

template <Named Enum>
std::vector<std::string> all_names() {
  const auto spelled = names(Enum{});
  return {spelled.begin(), spelled.end()};
}

/// The position of `name`, in any letter case. Throws an InputError that lists the choices.
size_t choose(std::string_view name, const std::vector<std::string>& choices);

template <Named Enum>
Enum from_name(std::string_view name) {
  return static_cast<Enum>(choose(name, all_names<Enum>()));
}

}  // namespace lockstep
