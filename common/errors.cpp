#include "common/errors.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace lockstep {

namespace {

/// More than these would bury the first ones, which usually cause the rest.
constexpr size_t most_shown = 30;

}  // namespace

void Problems::add(const std::string& place, const std::string& message) {
  messages_.push_back(place.empty() ? message : place + ": " + message);
}

bool Problems::under(const std::string& key) const {
  return std::any_of(messages_.begin(), messages_.end(), [&](const std::string& message) {
    return message.starts_with(key) && message.find_first_of(":.[", key.size()) == key.size();
  });
}

void Problems::throw_if_any(const std::string& source) const {
  if (messages_.empty()) {
    return;
  }
  std::string text = source.empty() ? "" : source + ": ";
  if (messages_.size() == 1) {
    throw InputError(text + messages_.front());
  }
  text += fmt::format("{} problems", messages_.size());
  for (size_t index = 0; index < std::min(messages_.size(), most_shown); ++index) {
    text += "\n  " + messages_[index];
  }
  if (messages_.size() > most_shown) {
    text += fmt::format("\n  and {} more", messages_.size() - most_shown);
  }
  throw InputError(text);
}

}  // namespace lockstep
