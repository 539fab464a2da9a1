#include "analysis/imports/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/errors.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

FrameworkSettings::FrameworkSettings(std::string file, const Document& document) : file_(std::move(file)) {
  add_all(document.root, "", document);
}

void FrameworkSettings::add_all(const Json& value, const std::string& key, const Document& document) {
  if (value.is_object()) {
    for (const auto& member : value.items()) {
      add_all(member.value(), dotted(key, member.key()), document);
    }
    return;
  }
  const auto line = document.lines.find(key);
  put(key, {value, line == document.lines.end() ? fmt::format("{}: {}", file_, key)
                                                : fmt::format("{}, line {}: {}", file_, line->second, key)});
}

const FrameworkSettings::Entry* FrameworkSettings::find(const std::string& name) const {
  read_.insert(name);
  const auto found = entries_.find(name);
  const bool is_given =
      found != entries_.end() && !(found->second.value.is_null() && found->second.unknown.empty());
  return is_given ? &found->second : nullptr;
}

const Json* FrameworkSettings::known(const std::string& name) const {
  const Entry* entry = find(name);
  if (entry != nullptr && !entry->unknown.empty()) {
    throw Unknown{fmt::format("{} {}", entry->place, entry->unknown)};
  }
  return entry != nullptr ? &entry->value : nullptr;
}

void FrameworkSettings::refuse(const std::string& name, const std::string& problem) const {
  const Entry* entry = find(name);
  throw InputError(entry == nullptr
                       ? fmt::format("{}: {} {}", file_, name, problem)
                       : fmt::format("{} is {}, which {}", entry->place, brief(entry->value), problem));
}

double FrameworkSettings::number(const std::string& name, std::optional<double> usual) const {
  const Json* value = known(name);
  if (value == nullptr) {
    return usual ? *usual : throw Unknown{fmt::format("{} does not give {}", file_, name)};
  }
  std::string digits = text(name);
  std::erase(digits, '_');  // Python and YAML allow 1_000.
  const std::optional<double> parsed = parse_number(digits);
  if (!parsed) {
    refuse(name, "is not a number");
  }
  return *parsed;
}

int FrameworkSettings::integer(const std::string& name, std::optional<int> usual, int least) const {
  constexpr int most = 1 << 30;
  const double value = number(name, usual);
  if (has(name) && (value != std::floor(value) || value < least || value > most)) {
    refuse(name, fmt::format("is not a whole number from {} to {}", least, with_commas(most)));
  }
  return static_cast<int>(value);
}

bool FrameworkSettings::flag(const std::string& name, bool usual) const {
  const Entry* entry = find(name);
  switches_.insert(name);
  if (entry == nullptr || entry->as_switch) {
    return entry == nullptr ? usual : *entry->as_switch;
  }
  return choice(
      name, "",
      {{"true", true}, {"false", false}, {"yes", true}, {"no", false}, {"on", true}, {"off", false}});
}

std::string FrameworkSettings::text(const std::string& name, const std::string& usual) const {
  const Json* value = known(name);
  return value == nullptr ? usual : value->is_string() ? value->get<std::string>() : value->dump();
}

std::string FrameworkSettings::word(const std::string& name, const std::string& usual) const {
  const std::string all = lower_case(trim(text(name, usual)));
  return all.substr(all.rfind('.') + 1);
}

std::vector<std::string> FrameworkSettings::items(const std::string& name) const {
  std::string all = text(name);
  std::ranges::replace_if(
      all, [](char letter) { return std::string_view("[]()'\",").find(letter) != std::string_view::npos; },
      ' ');
  std::vector<std::string> words = split(all, ' ');
  std::erase(words, "");
  return words;
}

Json FrameworkSettings::choice(const std::string& name, const std::string& usual,
                               const Json& meanings) const {
  const auto found = meanings.find(word(name, usual));
  if (found == meanings.end()) {
    std::vector<std::string> known;
    for (const auto& meaning : meanings.items()) {
      known.push_back(meaning.key());
    }
    std::erase(known, "");
    refuse(name, "is none of " + join(known));
  }
  return *found;
}

}  // namespace lockstep::analysis
