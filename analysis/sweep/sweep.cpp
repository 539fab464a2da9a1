#include "analysis/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/scenario/scenario.hpp"
#include "common/errors.hpp"
#include "common/limits.hpp"
#include "common/random.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

bool varies(const Axis& axis, const std::string& key) {
  return std::ranges::any_of(axis.keys, [&](const VariedKey& varied) { return same_name(varied.name, key); });
}

Setting parse_setting(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw InputError(fmt::format("cannot set {}; write KEY=VALUE, as in plan.tp=4", quote(assignment)));
  }
  const Json value = parse_value(assignment.substr(equals + 1));
  return {std::string(trim(assignment.substr(0, equals))),
          value.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

/// An axis takes the place of the sweep's own axis over the same keys, so that the columns keep their order.
void add_axis(Sweep& sweep, size_t own_axes, const Axis& added) {
  for (size_t index = 0; index < own_axes; ++index) {
    const auto is_in_added = [&](const VariedKey& key) { return varies(added, key.name); };
    if (std::ranges::all_of(sweep.axes[index].keys, is_in_added)) {
      sweep.axes[index] = added;
      return;
    }
  }
  sweep.axes.push_back(added);
}

void check_keys_are_given_once(const Sweep& sweep) {
  const std::vector<std::string> keys = sweep.varied_keys();
  for (auto key = keys.begin(); key != keys.end(); ++key) {
    const auto is_key = [&](const std::string& other) { return same_name(other, *key); };
    if (std::any_of(keys.begin(), key, is_key)) {
      throw InputError(fmt::format(
          "{} is varied twice; keep one, and to replace keys that vary together, give them all", *key));
    }
    if (std::ranges::any_of(sweep.settings, is_key, &Setting::key)) {
      throw InputError(fmt::format("{0} is both set and varied; to hold it, write --vary {0}=VALUE", *key));
    }
  }
}

void check_size(const Sweep& sweep) {
  double points = 1;
  std::vector<std::string> sizes;
  for (const Axis& axis : sweep.axes) {
    points *= static_cast<double>(axis.size());
    sizes.push_back(with_commas(static_cast<double>(axis.size())));
  }
  if (points > limits::sweep_points) {
    throw InputError(fmt::format("a grid of {} has more than the {} points that a sweep may have; vary less",
                                 join(sizes, " × "), with_commas(limits::sweep_points)));
  }
}

}  // namespace

Json to_json(const std::vector<Setting>& settings) {
  Json values = Json::object();
  for (const Setting& setting : settings) {
    values[setting.key] = Json::parse(setting.value);
  }
  return values;
}

size_t Sweep::size() const {
  size_t points = 1;
  for (const Axis& axis : axes) {
    points *= axis.size();
  }
  return points;
}

std::vector<std::string> Sweep::varied_keys() const {
  std::vector<std::string> names;
  for (const Axis& axis : axes) {
    for (const VariedKey& key : axis.keys) {
      names.push_back(key.name);
    }
  }
  return names;
}

std::vector<Setting> Sweep::values_at(size_t point) const {
  std::vector<Setting> values;
  size_t stride = size();
  for (const Axis& axis : axes) {
    stride /= axis.size();
    for (const VariedKey& key : axis.keys) {
      values.push_back({key.name, key.values[point / stride % axis.size()]});
    }
  }
  return values;
}

ScenarioSource Sweep::source_at(size_t point) const {
  std::vector<Setting> all = values_at(point);
  all.insert(all.begin(), settings.begin(), settings.end());
  // Outer keys go first: a new "cluster" would otherwise wipe out a "cluster.gpus" given before it.
  std::ranges::stable_sort(all, {},
                           [](const Setting& setting) { return std::ranges::count(setting.key, '.'); });
  // Nameless, so that a point's status reads the same however the sweep was started.
  ScenarioSource source(base.document(), "", base.folder());
  for (const Setting& setting : all) {
    source.set(setting.key, Json::parse(setting.value));
  }
  return source;
}

void amend(Sweep& sweep, const std::vector<std::string>& assignments, const std::vector<std::string>& axes) {
  const size_t own_axes = sweep.axes.size();
  Sweep added{sweep.base};
  for (const std::string& text : axes) {
    added.axes.push_back(parse_axis(text));
  }
  check_keys_are_given_once(added);
  for (const Axis& axis : added.axes) {
    add_axis(sweep, own_axes, axis);
    std::erase_if(sweep.settings, [&](const Setting& setting) { return varies(axis, setting.key); });
  }
  for (const std::string& assignment : assignments) {
    const Setting setting = parse_setting(assignment);
    std::erase_if(sweep.settings, [&](const Setting& other) { return same_name(other.key, setting.key); });
    sweep.settings.push_back(setting);
  }
  check_keys_are_given_once(sweep);
  check_size(sweep);
}

void check_some_point_is_possible(const Sweep& sweep) {
  // Of a large sweep only a sample is tried, and only a mistake that is the same throughout it counts.
  constexpr size_t most_tried = 200;
  const bool tries_all = sweep.size() <= most_tried;
  Random random(0, "sweep sample");
  std::vector<std::string> refusals;
  for (size_t index = 0; index < std::min(sweep.size(), most_tried); ++index) {
    try {
      resolve(sweep.source_at(tries_all ? index : random.below(static_cast<int>(sweep.size()))));
      return;
    } catch (const InputError& error) {
      refusals.emplace_back(error.what());
    }
  }
  const bool same_refusal = std::ranges::count(refusals, refusals.front()) == std::ssize(refusals);
  if (same_refusal || tries_all) {
    throw InputError(fmt::format("{}: no point of the sweep is possible.{} {}", sweep.base.name(),
                                 same_refusal ? "" : " The first:", refusals.front()));
  }
}

}  // namespace lockstep::analysis
