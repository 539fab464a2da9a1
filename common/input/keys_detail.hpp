// The templates behind common/input/keys.hpp: how each type of member is read, written and described.
// `read_value` throws an InputError about a bad value, or adds problems for the values inside it.
#pragma once

#include <array>

#include "common/input/keys.hpp"

namespace lockstep::detail {

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || std::is_same_v<T, Bytes> ||
    std::is_same_v<T, ByteRate> || std::is_same_v<T, Seconds>;

template <class T>
struct Codec;

/// Defined in keys.cpp, which keeps the JSON library out of this header.
template <class T>
struct ScalarCodec {
  static void read_value(T& value, const Json& json, Range range, const std::string&, Problems&);
  static void write(const T& value, Json& json);
  static void write_schema(Range range, Json& schema);
};

template <Scalar T>
struct Codec<T> : ScalarCodec<T> {};

size_t read_choice(const Json& json, const std::vector<std::string>& choices);
bool is_choice(const Json& json, const std::vector<std::string>& choices);
void write_choice_schema(const std::vector<std::string>& choices, Json& schema);
/// Calls `read_item` with each item of an array and its place, turning what it throws into problems.
void read_items(const Json& json, const std::string& place, Problems& problems,
                const std::function<void(const Json&, const std::string&)>& read_item);
void write_items(Json& json, size_t count, const std::function<void(size_t, Json&)>& write_item);
Json& item_schema(Json& schema);
Json& alternative_schema(Json& schema);
[[noreturn]] void refuse_alternatives(const InputError& error, const std::vector<std::string>& choices);

template <Described T>
Keys keys_of(T& value) {
  Keys keys;
  describe(keys, value);
  return keys;
}

template <Named T>
struct Codec<T> {
  static void read_value(T& value, const Json& json, Range, const std::string&, Problems&) {
    value = static_cast<T>(read_choice(json, all_names<T>()));
  }
  static void write(const T& value, Json& json) { Codec<std::string>::write(name_of(value), json); }
  static void write_schema(Range, Json& schema) { write_choice_schema(all_names<T>(), schema); }
};

template <Described T>
struct Codec<T> {
  static void read_value(T& value, const Json& json, Range, const std::string& place, Problems& problems) {
    keys_of(value).read(json, place, problems);
  }
  static void write(T value, Json& json) { keys_of(value).write(json); }
  static void write_schema(Range, Json& schema) {
    T value{};
    keys_of(value).write_schema(schema);
  }
};

template <class T>
struct Codec<std::vector<T>> {
  static void read_value(std::vector<T>& items, const Json& json, Range range, const std::string& place,
                         Problems& problems) {
    items.clear();
    read_items(json, place, problems, [&](const Json& item, const std::string& item_place) {
      Codec<T>::read_value(items.emplace_back(), item, range, item_place, problems);
    });
  }
  static void write(const std::vector<T>& items, Json& json) {
    write_items(json, items.size(), [&](size_t index, Json& item) { Codec<T>::write(items[index], item); });
  }
  static void write_schema(Range range, Json& schema) { Codec<T>::write_schema(range, item_schema(schema)); }
};

template <class T>
struct Codec<std::optional<T>> {
  static void read_value(std::optional<T>& value, const Json& json, Range range, const std::string& place,
                         Problems& problems) {
    value = T{};
    Codec<T>::read_value(*value, json, range, place, problems);
  }
  static void write(const std::optional<T>& value, Json& json) {
    if (value) {
      Codec<T>::write(*value, json);
    }
  }
  static void write_schema(Range range, Json& schema) { Codec<T>::write_schema(range, schema); }
};

bool is_object(const Json& json);

enum class Auto { Auto };
constexpr auto names(Auto) {
  return std::array{"auto"};
}

/// A word or another value, such as "auto" or a time; or a plain value or an object, such as a length or
/// a distribution of lengths.
template <class First, class Second>
struct Codec<std::variant<First, Second>> {
  static void read_value(std::variant<First, Second>& value, const Json& json, Range range,
                         const std::string& place, Problems& problems) {
    const auto read_as = [&](auto alternative) {
      Codec<decltype(alternative)>::read_value(alternative, json, range, place, problems);
      value = std::move(alternative);
    };
    if constexpr (Named<First>) {
      try {
        is_choice(json, all_names<First>()) ? read_as(First{}) : read_as(Second{});
      } catch (const InputError& error) {
        refuse_alternatives(error, all_names<First>());
      }
    } else {
      is_object(json) ? read_as(Second{}) : read_as(First{});
    }
  }
  static void write(const std::variant<First, Second>& value, Json& json) {
    std::visit([&]<class T>(const T& held) { Codec<T>::write(held, json); }, value);
  }
  static void write_schema(Range range, Json& schema) {
    Codec<First>::write_schema(range, alternative_schema(schema));
    Codec<Second>::write_schema(range, alternative_schema(schema));
  }
};

}  // namespace lockstep::detail

namespace lockstep {

template <class T>
void Keys::declare(const char* name, const char* help, Presence presence, T& member, Range range,
                   std::function<void()> set_default) {
  using Codec = detail::Codec<T>;
  keys_.push_back({name, help, presence, std::move(set_default),
                   [&member, range](const Json& json, const std::string& place, Problems& problems) {
                     Codec::read_value(member, json, range, place, problems);
                   },
                   [&member](Json& json) { Codec::write(member, json); },
                   [range](Json& schema) { Codec::write_schema(range, schema); }});
}

template <class T>
void Keys::add(const char* name, T& member, std::type_identity_t<T> by_default, const char* help,
               Range range) {
  declare(name, help, Presence::Defaulted, member, range,
          [&member, value = std::move(by_default)] { member = value; });
}

template <class T>
void Keys::require(const char* name, T& member, const char* help, Range range) {
  declare(name, help, Presence::Required, member, range, [&member] {
    if constexpr (Described<T>) {
      detail::keys_of(member).set_defaults();
    }
  });
}

template <class T>
void Keys::optional(const char* name, std::optional<T>& member, const char* help, Range range) {
  declare(name, help, Presence::Optional, member, range, [&member] { member.reset(); });
}

template <class T>
void Keys::optional(const char* name, T& member, std::type_identity_t<T> absent, const char* help,
                    Range range) {
  declare(name, help, Presence::Optional, member, range, [&member, absent] { member = absent; });
  keys_.back().write = [&member, absent](Json& json) {
    if (member != absent) {
      detail::Codec<T>::write(member, json);
    }
  };
}

template <class T>
void Keys::declare_with_auto(const char* name, const char* help, Presence presence, T& member, bool& is_auto,
                             T stand_in, Range range) {
  using Value = std::variant<detail::Auto, T>;
  using Codec = detail::Codec<Value>;
  const auto set_default = [&member, &is_auto, stand_in, presence] {
    member = stand_in;
    is_auto = presence == Presence::Defaulted;
  };
  const auto read = [&member, &is_auto, stand_in, range](const Json& json, const std::string& place,
                                                         Problems& problems) {
    Value value;
    Codec::read_value(value, json, range, place, problems);
    is_auto = !std::holds_alternative<T>(value);
    member = is_auto ? stand_in : std::get<T>(value);
  };
  const auto write = [&member, &is_auto, stand_in](Json& json) {
    Codec::write(is_auto && member == stand_in ? Value{} : Value{member}, json);
  };
  keys_.push_back({name, help, presence, set_default, read, write,
                   [range](Json& schema) { Codec::write_schema(range, schema); }});
}

template <class T>
void Keys::automatic(const char* name, T& member, bool& is_auto, std::type_identity_t<T> stand_in,
                     const char* help, Range range) {
  declare_with_auto(name, help, Presence::Defaulted, member, is_auto, stand_in, range);
}

template <class T>
void Keys::optional_or_auto(const char* name, std::optional<T>& member, bool& is_auto, const char* help,
                            Range range) {
  declare_with_auto(name, help, Presence::Optional, member, is_auto, std::optional<T>{}, range);
}

template <Described T>
void Keys::section(const char* name, T& member, const char* help) {
  declare(name, help, Presence::Section, member, {}, [&member] { detail::keys_of(member).set_defaults(); });
}

}  // namespace lockstep
