#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "common/input/json_lines.hpp"
#include "common/input/presets.hpp"
#include "common/text.hpp"
#include "sim/fault_logs/fault_formats.hpp"

namespace lockstep::sim {
namespace {

struct LogEvent {
  size_t item = 0;
  Seconds time;
  bool ends = false;
  /// Without its times.
  FaultRecord record;
};

const Json& required_member(const Json& event, std::string_view name) {
  const Json* member = event.is_object() ? find_member(event, name) : nullptr;
  if (member == nullptr) {
    throw InputError(fmt::format("the event has no {}. Each needs node_id, event_time and event_type", name));
  }
  return *member;
}

std::string cause_of(const Json& event) {
  const Json* type = find_member(event, "fault_type");
  if (type != nullptr && type->is_object()) {
    type = find_member(*type, "class");
  }
  return type != nullptr && type->is_string() ? type->get<std::string>() : "";
}

void read_effect(const Json& event, FaultRecord& record) {
  const Json* effect = find_member(event, "effect");
  const Json* slowdown = find_member(event, "slowdown");
  const bool has_slowdown = slowdown != nullptr && !slowdown->is_null();
  if (has_slowdown && !slowdown->is_number()) {
    throw InputError(fmt::format("slowdown is {}. Give a number, such as 1.3", brief(*slowdown)));
  }
  set_effect(record, effect != nullptr && effect->is_string() ? effect->get<std::string>() : "",
             has_slowdown ? std::optional(slowdown->get<double>()) : std::nullopt);
}

LogEvent read_event(const Json& json, size_t item, Seconds unit) {
  const Json& node = required_member(json, "node_id");
  const Json& time = required_member(json, "event_time");
  const Json& type = required_member(json, "event_type");
  if (!node.is_string() && !node.is_number()) {
    throw InputError(fmt::format("node_id is {}. Give a name or a number", brief(node)));
  }
  if (!time.is_number() || time.get<double>() < 0 || unit * time.get<double>() > latest_log_time) {
    throw InputError(
        fmt::format("event_time is {}. Give a number from 0, in units of {}", brief(time), pretty(unit)));
  }
  const std::string type_name = type.is_string() ? type.get<std::string>() : "";
  if (!same_name(type_name, "fault_start") && !same_name(type_name, "fault_end")) {
    throw InputError(fmt::format("event_type is {}. Give \"fault_start\" or \"fault_end\"", brief(type)));
  }
  FaultRecord record{node.is_string() ? node.get<std::string>() : brief(node), cause_of(json)};
  const bool ends = same_name(type_name, "fault_end");
  if (!ends) {
    read_effect(json, record);
  }
  return {item, unit * time.get<double>(), ends, record};
}

}  // namespace

std::vector<FaultRecord> read_fault_events(std::string_view text, const std::string& source,
                                           std::optional<Seconds> unit) {
  const Json document = parse_json(text, source);
  if (!document.is_array()) {
    throw InputError(source + ", line 1: a JSON fault log is an array of events. Put them between [ and ]");
  }
  const auto refusal = [&](size_t item, const std::string& message) {
    return InputError(fmt::format("{}, line {}: {}", source, line_of_item(text, "", item), message));
  };

  std::vector<LogEvent> events;
  for (const Json& json : document) {
    try {
      events.push_back(read_event(json, events.size(), unit.value_or(day)));
    } catch (const InputError& error) {
      throw refusal(events.size(), error.what());
    }
  }
  std::sort(events.begin(), events.end(), [](const LogEvent& a, const LogEvent& b) {
    return std::tie(a.time, a.ends, a.item) < std::tie(b.time, b.ends, b.item);
  });

  std::vector<FaultRecord> records;
  std::map<std::string, std::deque<size_t>> open_of_node;
  for (const LogEvent& event : events) {
    std::deque<size_t>& open = open_of_node[event.record.node];
    if (!event.ends) {
      open.push_back(records.size());
      FaultRecord& record = records.emplace_back(event.record);
      record.start = event.time;
      record.end = events.back().time;
    } else if (open.empty()) {
      throw refusal(event.item, fmt::format("a fault ends on node {}, but none has started there. Add its "
                                            "fault_start, or remove this event",
                                            quote(event.record.node)));
    } else {
      records[open.front()].end = event.time;
      open.pop_front();
    }
  }
  return records;
}

}  // namespace lockstep::sim
