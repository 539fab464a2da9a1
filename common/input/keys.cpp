#include "common/input/keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/text.hpp"

namespace lockstep {

namespace {

std::string inside(const std::string& place, const std::string& name) {
  return place.empty() ? name : place + "." + name;
}

template <class Read>
void read_at(const std::string& place, Problems& problems, Read read) {
  try {
    read();
  } catch (const InputError& error) {
    problems.add(place, error.what());
  }
}

}  // namespace

void Keys::read(const Json& object, const std::string& place, Problems& problems) {
  set_defaults();
  if (!object.is_object()) {
    problems.add(place, fmt::format("expected an object such as {{\"{}\": ...}}, but found {}",
                                    keys_.front().name, brief(object)));
    return;
  }
  // So many keys are no slip of the keyboard, and a suggestion for each would take long.
  if (constexpr size_t most_unknown = 1000; object.size() > keys_.size() + most_unknown) {
    problems.add(place, fmt::format("it has {} keys, and only {} are known; is it the right file?",
                                    with_commas(static_cast<double>(object.size())), keys_.size()));
    return;
  }
  std::vector<const Json*> given(keys_.size());
  for (auto member = object.begin(); member != object.end(); ++member) {
    const auto key = std::find_if(keys_.begin(), keys_.end(),
                                  [&](const Key& known) { return same_name(known.name, member.key()); });
    if (key == keys_.end()) {
      std::vector<std::string> known;
      for (const Key& each : keys_) {
        known.emplace_back(each.name);
      }
      const std::string spelled = quote(member.key());
      problems.add(inside(place, spelled.substr(1, spelled.size() - 2)),
                   "unknown key; " + suggest(member.key(), known));
    } else if (std::exchange(given[key - keys_.begin()], &*member) != nullptr) {
      problems.add(inside(place, key->name), "duplicate key, in two spellings; keep only one");
    }
  }
  for (size_t index = 0; index < keys_.size(); ++index) {
    const Key& key = keys_[index];
    const std::string key_place = inside(place, key.name);
    if (given[index] != nullptr && !given[index]->is_null()) {
      read_at(key_place, problems, [&] { key.read(*given[index], key_place, problems); });
    } else if (key.presence == Presence::Required && !problems.under(key_place)) {
      problems.add(key_place, fmt::format("this required key is missing; add it ({})", key.help));
    }
  }
}

void Keys::set_defaults() {
  for (const Key& key : keys_) {
    key.set_default();
  }
}

void Keys::write(Json& object) const {
  object = Json::object();
  for (const Key& key : keys_) {
    Json value;
    key.write(value);
    if (!value.is_null()) {
      object[key.name] = std::move(value);
    }
  }
}

void Keys::write_schema(Json& schema) const {
  Json properties = Json::object();
  Json required = Json::array();
  for (const Key& key : keys_) {
    Json property = {{"description", key.help}};
    key.write_schema(property);
    if (key.presence == Presence::Defaulted) {
      key.set_default();
      key.write(property["default"]);
    } else if (key.presence == Presence::Required) {
      required.push_back(key.name);
    }
    properties[key.name] = std::move(property);
  }
  schema["type"] = "object";
  schema["properties"] = std::move(properties);
  schema["additionalProperties"] = false;
  if (!required.empty()) {
    schema["required"] = std::move(required);
  }
}

namespace detail {

namespace {

template <class Show>
void check_range(double value, Range range, const Json& json, Show show) {
  if (range.low == Range::smallest && value <= 0) {
    throw InputError(fmt::format("{} must be above zero", brief(json)));
  }
  if (value < range.low) {
    throw InputError(fmt::format("{} is too small; it must be at least {}", brief(json), show(range.low)));
  }
  if (value > range.high) {
    throw InputError(fmt::format("{} is too large; the limit is {}", brief(json), show(range.high)));
  }
}

/// Numbers that a template or a spreadsheet wrote in quotes count too.
template <class Number>
Number read_number(const Json& json, Range range) {
  std::optional<double> number;
  if (json.is_number()) {
    number = json.get<double>();
  } else if (json.is_string()) {
    number = parse_number(json.get_ref<const std::string&>());
  }
  constexpr bool whole = std::is_integral_v<Number>;
  if (!number || (whole && *number != std::floor(*number))) {
    throw InputError(fmt::format("expected a {}number, but found {}", whole ? "whole " : "", brief(json)));
  }
  range.high = std::min(range.high, static_cast<double>(std::numeric_limits<Number>::max()));
  check_range(*number, range, json, [](double limit) {
    return limit == std::floor(limit) && limit < 1e10 ? with_commas(limit) : fmt::format("{:g}", limit);
  });
  return json.is_number_integer() ? json.get<Number>() : static_cast<Number>(*number);
}

bool read_boolean(const Json& json) {
  const std::string text = json.is_string() ? json.get<std::string>() : brief(json);
  if (!same_name(text, "true") && !same_name(text, "false")) {
    throw InputError(fmt::format("expected true or false, but found {}", brief(json)));
  }
  return same_name(text, "true");
}

template <class Quantity>
Quantity read_quantity(const Json& json, Range range, Quantity (*parse)(std::string_view)) {
  const Quantity value = parse(json.is_string() ? json.get<std::string>() : brief(json));
  check_range(value.value, range, json, [](double limit) { return exact(Quantity{limit}); });
  return value;
}

}  // namespace

template <class T>
void ScalarCodec<T>::read_value(T& value, const Json& json, Range range, const std::string&, Problems&) {
  if constexpr (std::is_same_v<T, bool>) {
    value = read_boolean(json);
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = read_number<T>(json, range);
  } else if constexpr (std::is_same_v<T, Bytes>) {
    value = read_quantity(json, range, parse_bytes);
  } else if constexpr (std::is_same_v<T, ByteRate>) {
    value = read_quantity(json, range, parse_rate);
  } else if constexpr (std::is_same_v<T, Seconds>) {
    value = read_quantity(json, range, parse_seconds);
  } else if (json.is_string()) {
    value = json.get<std::string>();
  } else {
    throw InputError(fmt::format("expected text in quotes, but found {}", brief(json)));
  }
}

template <class T>
void ScalarCodec<T>::write(const T& value, Json& json) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    json = value;
  } else {
    json = exact(value);
  }
}

template <class T>
void ScalarCodec<T>::write_schema(Range range, Json& schema) {
  if constexpr (std::is_same_v<T, bool>) {
    schema["type"] = "boolean";
  } else if constexpr (std::is_arithmetic_v<T>) {
    schema["type"] = std::is_integral_v<T> ? "integer" : "number";
    schema["minimum"] = static_cast<T>(range.low);
    if (range.high < Range::largest) {
      schema["maximum"] = static_cast<T>(range.high);
    }
  } else {
    schema["type"] = "string";
    if constexpr (!std::is_same_v<T, std::string>) {
      schema["title"] = std::is_same_v<T, Bytes> ? "size" : (std::is_same_v<T, Seconds> ? "time" : "rate");
    }
  }
}

template struct ScalarCodec<bool>;
template struct ScalarCodec<int>;
template struct ScalarCodec<std::int64_t>;
template struct ScalarCodec<double>;
template struct ScalarCodec<std::string>;
template struct ScalarCodec<Bytes>;
template struct ScalarCodec<ByteRate>;
template struct ScalarCodec<Seconds>;

size_t read_choice(const Json& json, const std::vector<std::string>& choices) {
  return choose(json.is_string() ? json.get<std::string>() : brief(json), choices);
}

bool is_choice(const Json& json, const std::vector<std::string>& choices) {
  return json.is_string() && std::any_of(choices.begin(), choices.end(), [&](const std::string& choice) {
           return same_name(choice, json.get_ref<const std::string&>());
         });
}

bool is_object(const Json& json) {
  return json.is_object();
}

void write_choice_schema(const std::vector<std::string>& choices, Json& schema) {
  schema["enum"] = choices;
}

void read_items(const Json& json, const std::string& place, Problems& problems,
                const std::function<void(const Json&, const std::string&)>& read_item) {
  if (!json.is_array()) {
    throw InputError(fmt::format("expected a list in square brackets, but found {}", brief(json)));
  }
  for (size_t index = 0; index < json.size(); ++index) {
    const std::string item_place = fmt::format("{}[{}]", place, index);
    read_at(item_place, problems, [&] { read_item(json[index], item_place); });
  }
}

void write_items(Json& json, size_t count, const std::function<void(size_t, Json&)>& write_item) {
  json = Json::array();
  for (size_t index = 0; index < count; ++index) {
    write_item(index, json.emplace_back());
  }
}

Json& item_schema(Json& schema) {
  schema["type"] = "array";
  return schema["items"];
}

Json& alternative_schema(Json& schema) {
  return schema["anyOf"].emplace_back();
}

void refuse_alternatives(const InputError& error, const std::vector<std::string>& choices) {
  throw InputError(fmt::format("{}; or write \"{}\"", error.what(), join(choices, "\" or \"")));
}

}  // namespace detail

}  // namespace lockstep
