#include "workloads/formats/hugging_face/config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/errors.hpp"

namespace lockstep::workloads {
namespace {

bool is_count(const Json& value) {
  const double number = value.is_number() ? value.get<double>() : -1;
  return number >= 0 && number <= std::numeric_limits<int>::max() && number == std::floor(number);
}

}  // namespace

HuggingFaceConfig::HuggingFaceConfig(const Json& object, std::string source, const HuggingFaceConfig* outer)
    : object_(object), source_(std::move(source)), outer_(outer) {}

const Json* HuggingFaceConfig::find(const char* key) const {
  const auto member = object_.find(key);
  if (member != object_.end()) {
    return member->is_null() ? nullptr : &*member;
  }
  return outer_ != nullptr ? outer_->find(key) : nullptr;
}

std::optional<int> HuggingFaceConfig::optional(const char* key) const {
  const Json* value = typed(key, is_count, "a whole number from 0 to 2,147,483,647");
  return value != nullptr ? std::optional(value->get<int>()) : std::nullopt;
}

int HuggingFaceConfig::count(const char* key, std::optional<int> by_default) const {
  const std::optional<int> value = optional(key);
  if (!value && !by_default) {
    throw InputError(fmt::format("{}: \"{}\" is missing; add it", source_, key));
  }
  return value ? *value : *by_default;
}

double HuggingFaceConfig::number(const char* key, double by_default) const {
  const auto is_number = [](const Json& value) { return value.is_number(); };
  const Json* value = typed(key, is_number, "a number");
  return value != nullptr ? value->get<double>() : by_default;
}

bool HuggingFaceConfig::flag(const char* key, bool by_default) const {
  const auto is_flag = [](const Json& value) { return value.is_boolean(); };
  const Json* value = typed(key, is_flag, "true or false");
  return value != nullptr ? value->get<bool>() : by_default;
}

std::string HuggingFaceConfig::word(const char* key, const std::string& by_default) const {
  const auto is_text = [](const Json& value) { return value.is_string(); };
  const Json* value = typed(key, is_text, "text");
  return value != nullptr ? value->get<std::string>() : by_default;
}

const Json& HuggingFaceConfig::list(const char* key) const {
  static const Json empty = Json::array();
  const auto is_list = [](const Json& value) { return value.is_array(); };
  const Json* value = typed(key, is_list, "a list");
  return value != nullptr ? *value : empty;
}

HuggingFaceConfig HuggingFaceConfig::section(const char* key, const HuggingFaceConfig* outer) const {
  static const Json empty = Json::object();
  const auto is_object = [](const Json& value) { return value.is_object(); };
  const Json* value = typed(key, is_object, "an object");
  return {value != nullptr ? *value : empty, fmt::format("{}, {}", source_, key), outer};
}

bool HuggingFaceConfig::lists(const char* key, int number) const {
  const Json& numbers = list(key);
  return std::find(numbers.begin(), numbers.end(), number) != numbers.end();
}

void HuggingFaceConfig::refuse(const char* key, std::string_view complaint) const {
  const Json* value = find(key);
  throw InputError(fmt::format("{}: \"{}\" is {}, which {}", source_, key,
                               value != nullptr ? brief(*value) : "left out", complaint));
}

void HuggingFaceConfig::refuse_variant(const char* key) const {
  refuse(key, "is not understood; describe the nearest model by its keys instead");
}

const Json* HuggingFaceConfig::typed(const char* key, bool (*is_right)(const Json&),
                                     const char* expected) const {
  const Json* value = find(key);
  if (value != nullptr && !is_right(*value)) {
    refuse(key, fmt::format("should be {}", expected));
  }
  return value;
}

}  // namespace lockstep::workloads
