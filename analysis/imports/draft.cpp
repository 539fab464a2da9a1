#include "analysis/imports/draft.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "common/input/keys.hpp"
#include "common/input/presets.hpp"
#include "common/text.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::analysis {

namespace {

Json value_at(const Json& document, const std::string& key) {
  const Json* value = &document;
  for (const std::string& part : split(key, '.')) {
    value = value != nullptr ? find_member(*value, part) : nullptr;
  }
  return value != nullptr ? *value : Json();
}

/// Whether the key lies in a section that starts from a preset or a file.
bool is_in_named_section(const ScenarioSource& source, const std::string& key) {
  const std::string section = split(key, '.').front();
  return value_at(source.document(), section).is_string() || source.has(section + ".preset");
}

void overlay(ScenarioSource& source, const std::string& key, const Json& value) {
  if (value.is_object() && !value.contains("preset")) {
    for (const auto& member : value.items()) {
      overlay(source, dotted(key, member.key()), member.value());
    }
  } else {
    source.set(key, value);
  }
}

std::string example_of(const std::string& key) {
  const std::map<std::string, std::string> examples = {{"cluster.gpu", "h100-sxm"},
                                                       {"model", "llama3.1-8b"},
                                                       {"training.precision", "bf16"},
                                                       {"plan.recompute", "full"},
                                                       {"cluster.gpus_per_node", "8"}};
  return examples.contains(key) ? examples.at(key) : "VALUE";
}

}  // namespace

void Draft::state(const std::string& key, Json value) {
  if (value.is_null()) {
    return;
  }
  constexpr double largest_exact = 9e15;
  if (value.is_number_float() && std::abs(value.get<double>()) < largest_exact &&
      value == std::floor(value.get<double>())) {
    value = value.get<std::int64_t>();
  }
  if (facts_.contains(key) && facts_[key] != value && key != "software") {
    warnings.push_back(fmt::format("the files give {} as both {} and {}; the latter is used", key,
                                   brief(facts_[key]), brief(value)));
  }
  facts_[key] = std::move(value);
}

void Draft::state_model(const Json& keys) {
  auto model = read_keys<workloads::Model>(keys, "model");
  Problems reported_later;
  resolve(model, reported_later);
  Json all;
  Json usual;
  write_keys(model, all);
  write_keys(defaults<workloads::Model>(), usual);
  for (const char* always :
       {"mlp", "tied_embeddings", "learned_positions", "biases", "norm_biases", "qk_norm"}) {
    usual.erase(always);
  }
  for (const auto& member : all.items()) {
    state("model." + member.key(),
          only_if(usual.value(member.key(), Json()) != member.value(), member.value()));
  }
}

bool Draft::is_missing(const std::string& key) const {
  return std::ranges::any_of(
      missing_, [&](const Missing& each) { return each.key == key || key.starts_with(each.key + "."); });
}

void Draft::replace_job(const std::string& file, const std::function<void()>& read) {
  missing_.clear();
  earlier_ = std::exchange(facts_, Json::object());
  read();
  const Json earlier = std::exchange(earlier_, Json::object());
  for (const auto& fact : earlier.items()) {
    const std::string& key = fact.key();
    if (!facts_.contains(key) && (is_missing(key) || key.starts_with("cluster"))) {
      facts_[key] = fact.value();
    } else if (const Json own = facts_.value(key, Json());
               own != fact.value() && key != "software" && key != "model.name") {
      warnings.push_back(fmt::format("{} is {} in {}, which is used, and {} in another file", key,
                                     own.is_null() ? "at its default" : brief(own), file,
                                     brief(fact.value())));
    }
  }
}

std::vector<std::string> Draft::overridden() const {
  std::vector<std::string> keys;
  for (const auto& fact : facts_.items()) {
    if (fact.key() != "software" && value(fact.key()) != fact.value()) {
      keys.push_back(fact.key());
    }
  }
  return keys;
}

void Draft::work_out(const std::string& key, const Fact& fact, bool is_needed) {
  try {
    state(key, fact());
  } catch (const Unknown& why) {
    if (std::ranges::count(missing_, key, &Missing::key) == 0) {
      missing_.push_back({key, why, is_needed});
    }
  }
}

bool Draft::depends_on(const std::string& key, const std::function<bool()>& condition) {
  bool holds = false;
  need(key, [&] {
    holds = condition();
    return Json();
  });
  return holds;
}

void Draft::leave_out(const std::string& place, const std::string& what) {
  not_modelled.push_back(fmt::format("{}: {}", place, what));
}

void Draft::leave_out(const FrameworkSettings& settings, const std::vector<Omission>& omissions) {
  for (const auto& [name, what, usual] : omissions) {
    const FrameworkSettings::Entry* entry = settings.find(name);
    const auto is_usual = [&, off = std::string(usual)](const std::string& text) {
      return text.empty() || text == "[]" || lower_case(text) == off ||
             lower_case(text).ends_with("." + off) ||
             (parse_number(text) && parse_number(text) == parse_number(off));
    };
    if (entry != nullptr && (!entry->unknown.empty() || !is_usual(settings.text(name)))) {
      leave_out(entry->place, what);
    }
  }
}

Json Draft::value(const std::string& key) const {
  return given_.has(key) ? value_at(given_.document(), key)
                         : facts_.value(key, only_if(is_missing(key), earlier_.value(key, Json())));
}

int Draft::integer(const std::string& key) const {
  const Json known = value(key);
  const std::optional<double> number =
      parse_number(known.is_string() ? known.get<std::string>() : known.dump());
  if (!known.is_null() && !(number >= 1 && number <= 1 << 30 && number == std::floor(*number))) {
    throw InputError(
        fmt::format("{}: {} is not a whole number from 1 to {}", key, brief(known), with_commas(1 << 30)));
  }
  return known.is_null() ? throw Unknown{"", key} : static_cast<int>(*number);
}

void Draft::report_missing(const ScenarioSource& source) {
  std::erase_if(missing_, [&](const Missing& each) {
    return source.has(each.key == "model" ? "model.layers" : each.key) ||
           (each.why.follows_from.empty() && is_in_named_section(source, each.key));
  });
  Problems problems;
  for (const Missing& each : missing_) {
    const std::string& root = each.why.follows_from;
    const bool is_root_listed = std::ranges::count(missing_, root, &Missing::key) > 0;
    const std::string key = root.empty() ? each.key : root;
    const std::string message =
        is_root_listed
            ? "follows from " + root
            : fmt::format("{}; add --set {}={}", root.empty() ? each.why.reason : "follows from " + root, key,
                          example_of(key));
    each.is_needed ? problems.add(each.key, message)
                   : warnings.push_back(each.key + " is left at its default: " + message);
  }
  problems.throw_if_any("the files leave out facts that a scenario needs");
}

ScenarioSource Draft::finish(const ScenarioSource& base) {
  ScenarioSource source = base;
  for (const auto& section : given_.document().items()) {
    overlay(source, section.key(), section.value());
  }
  for (const auto& fact : facts_.items()) {
    // A model or a profile that the user names is taken whole. A cluster still gets the run's size.
    const bool is_replaced = !fact.key().starts_with("cluster") && is_in_named_section(given_, fact.key());
    if (!given_.has(fact.key()) && !is_replaced && !(fact.key() == "software" && base.has("software"))) {
      source.set(fact.key(), fact.value());
    }
  }
  // A number that the user sets in the profile changes the framework's.
  if (given_.has("software") && !source.has("software.name") && !is_in_named_section(source, "software") &&
      facts_.contains("software")) {
    const Json own = value_at(source.document(), "software");
    source.set("software", facts_["software"]);
    overlay(source, "software", own);
  }
  report_missing(source);
  return source;
}

int replicas_of(const Draft& draft) {
  // If these do not divide, resolving the plan says so.
  return std::max(1, draft.integer("cluster.gpus") / draft.integer("plan.tp") / draft.integer("plan.cp") /
                         draft.integer("plan.pp"));
}

Json layers_if_unusual(const std::vector<int>& layers) {
  const workloads::Model model{.layers = std::accumulate(layers.begin(), layers.end(), 0)};
  const workloads::Plan plan{.pp = static_cast<int>(layers.size())};
  return only_if(layers.size() > 1 && layers != layers_of_each_chunk(model, plan), layers);
}

}  // namespace lockstep::analysis
