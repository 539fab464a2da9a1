// The keys of an input. A struct's `describe` function states each key's name, default, help and range
// once; reading, writing back, the JSON Schema and the reference in the docs all come from it.
//
//   void describe(Keys& keys, Plan& plan) {
//     keys.add("tp", plan.tp, 1, "Tensor-parallel degree", at_least(1));
//     keys.optional("dp", plan.dp, "Data-parallel degree; derived if absent", at_least(1));
//   }
//
// A member may be a bool, int, std::int64_t, double, std::string, Bytes, ByteRate, Seconds, an enumeration
// with `names`, a struct with `describe`, a std::vector of these, or a std::variant of two: an
// enumeration and another type ("auto" or a time), or a plain value and a struct.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "common/names.hpp"
#include "common/units.hpp"

namespace lockstep {

/// The values that a number may take, in base units. Even an open range is bounded, so that products of
/// inputs stay finite and a positive divisor never underflows.
struct Range {
  static constexpr double largest = 1e18;
  static constexpr double smallest = 1e-12;
  double low = 0;
  double high = largest;
};

constexpr Range at_least(double low) {
  return {low, Range::largest};
}
constexpr Range between(double low, double high) {
  return {low, high};
}
constexpr Range positive = at_least(Range::smallest);
constexpr Range fraction = between(0, 1);

class Keys;

template <class T>
concept Described = requires(Keys& keys, T& value) {
  describe(keys, value);
};

class Keys {
 public:
  /// A key with a default.
  template <class T>
  void add(const char* name, T& member, std::type_identity_t<T> by_default, const char* help,
           Range range = {});

  template <class T>
  void require(const char* name, T& member, const char* help, Range range = {});

  /// A key whose absence means something: say what in `help`.
  template <class T>
  void optional(const char* name, std::optional<T>& member, const char* help, Range range = {});

  /// The same for a plain member, which holds `absent` until the key is given.
  template <class T>
  void optional(const char* name, T& member, std::type_identity_t<T> absent, const char* help, Range range);

  /// A key whose default is the word "auto", which sets `is_auto` and leaves `stand_in` in the member. It
  /// counts as "auto" only until a program puts another value there.
  template <class T>
  void automatic(const char* name, T& member, bool& is_auto, std::type_identity_t<T> stand_in,
                 const char* help, Range range = {});

  /// An optional key that also takes "auto", which sets `is_auto` and leaves the member empty.
  template <class T>
  void optional_or_auto(const char* name, std::optional<T>& member, bool& is_auto, const char* help,
                        Range range = {});

  /// A nested object that may be left out, its own keys then taking their defaults.
  template <Described T>
  void section(const char* name, T& member, const char* help);

  /// Key names match in any letter case, and null stands for an absent key.
  void read(const Json& object, const std::string& place, Problems& problems);
  void set_defaults();
  void write(Json& object) const;
  void write_schema(Json& schema) const;

 private:
  enum class Presence { Defaulted, Required, Optional, Section };

  struct Key {
    const char* name;
    const char* help;
    Presence presence;
    std::function<void()> set_default;
    std::function<void(const Json&, const std::string&, Problems&)> read;
    std::function<void(Json&)> write;
    std::function<void(Json&)> write_schema;
  };

  template <class T>
  void declare(const char* name, const char* help, Presence presence, T& member, Range range,
               std::function<void()> set_default);

  template <class T>
  void declare_with_auto(const char* name, const char* help, Presence presence, T& member, bool& is_auto,
                         T stand_in, Range range);

  std::vector<Key> keys_;
};

}  // namespace lockstep

#include "common/input/keys_detail.hpp"

namespace lockstep {

/// A struct with every key at its default. Required members are left zero.
template <Described T>
T defaults() {
  T value{};
  detail::keys_of(value).set_defaults();
  return value;
}

/// Reads a struct, and throws an InputError that lists all of its problems. `place` prefixes their keys.
template <Described T>
T read_keys(const Json& json, const std::string& place) {
  T value{};
  Problems problems;
  detail::keys_of(value).read(json, place, problems);
  problems.throw_if_any();
  return value;
}

/// Writes every key of a struct, in a form that reads back to the same value.
template <Described T>
void write_keys(T value, Json& json) {
  detail::keys_of(value).write(json);
}

/// Writes what one key would hold. An optional without a value leaves `json` as it is.
template <class T>
void write_value(const T& value, Json& json) {
  detail::Codec<T>::write(value, json);
}

}  // namespace lockstep
