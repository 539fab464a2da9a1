#include "sim/fault_logs/fault_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/errors.hpp"
#include "common/names.hpp"
#include "common/text.hpp"
#include "sim/fault_logs/fault_formats.hpp"

namespace lockstep::sim {
namespace {

/// A log whose first fault comes later than this counts from a calendar's epoch, not from its own start.
constexpr Seconds latest_first_fault = 3650 * day;
/// Further causes are counted together, since a column of free text would make one of each fault.
constexpr size_t most_causes = 100;

/// Numbers names as they come. They match in any letter case, and keep their first spelling.
class Names {
 public:
  bool has(const std::string& name) const { return numbers_.contains(lower_case(name)); }
  const std::vector<std::string>& all() const { return names_; }

  int number_of(const std::string& name) {
    const auto [entry, is_new] = numbers_.try_emplace(lower_case(name), static_cast<int>(names_.size()));
    if (is_new) {
      names_.push_back(name);
    }
    return entry->second;
  }

 private:
  std::map<std::string, int> numbers_;
  std::vector<std::string> names_;
};

int cause_index(const FaultRecord& record, Names& causes) {
  const std::string suffix = record.effect == Effect::Stop ? "" : " (" + name_of(record.effect) + ")";
  const std::string name = std::string(trim(record.cause).empty() ? "fault" : trim(record.cause)) + suffix;
  return causes.number_of(causes.all().size() < most_causes || causes.has(name) ? name : "other" + suffix);
}

bool is_json(std::string_view text) {
  const std::string_view content = trim(text);
  return content.starts_with('[') || content.starts_with('{') || content.starts_with('/');
}

}  // namespace

void set_effect(FaultRecord& record, std::string_view effect, std::optional<double> slowdown) {
  const bool is_slow = same_name(effect, "slow") || (effect.empty() && slowdown.value_or(1) != 1);
  if (is_slow && !slowdown) {
    throw InputError("a slow fault needs a slowdown, such as 1.3 for GPUs that take 30% longer");
  }
  if (is_slow && !(*slowdown >= 1 && *slowdown <= most_slowdown)) {
    throw InputError(
        fmt::format("slowdown is {}. Give how many times longer the GPUs take, from 1 to {}, or "
                    "leave it empty for a fault that stops the job",
                    *slowdown, with_commas(most_slowdown)));
  }
  if (!is_slow && slowdown > 1) {
    throw InputError(fmt::format(
        "it has a slowdown, but its effect is {}. Make that slow, or remove the slowdown", quote(effect)));
  }
  record.effect = is_slow ? Effect::Slow : same_name(effect, "stall") ? Effect::Stall : Effect::Stop;
  if (record.effect == Effect::Stop && !same_name(effect, "stop") && !same_name(effect, "fatal")) {
    record.unknown_effect = effect;
  }
  record.slowdown = is_slow ? *slowdown : 1;
}

FaultLog parse_fault_log(std::string_view text, const std::string& source, std::optional<Seconds> unit) {
  std::vector<FaultRecord> records =
      is_json(text) ? read_fault_events(text, source, unit) : read_fault_table(text, source, unit);
  if (records.empty()) {
    throw InputError(source +
                     ": the log has no faults. For a run without failures, leave out failures.trace");
  }
  std::stable_sort(records.begin(), records.end(),
                   [](const FaultRecord& a, const FaultRecord& b) { return a.start < b.start; });
  const Seconds origin = records.front().start > latest_first_fault ? records.front().start : Seconds{};

  FaultLog log;
  Names nodes;
  Names causes;
  std::map<int, size_t> latest_stop_of_node;
  for (const FaultRecord& record : records) {
    const int node = nodes.number_of(record.node);
    const Seconds start = record.start - origin;
    const Seconds end = record.end - origin;
    log.length = std::max(log.length, end);
    const auto latest = latest_stop_of_node.find(node);
    const bool stops = record.effect == Effect::Stop;
    if (stops && latest != latest_stop_of_node.end() && start < log.faults[latest->second].end) {
      log.faults[latest->second].end = std::max(log.faults[latest->second].end, end);
      continue;
    }
    if (stops) {
      latest_stop_of_node[node] = log.faults.size();
    }
    log.faults.push_back({node, cause_index(record, causes), start, end, record.effect, record.slowdown});
  }
  if (log.length < Seconds{1}) {
    throw InputError(
        fmt::format("{}: the log spans {}, which is too short to give a rate of failures. Check its "
                    "times, and failures.trace_time_unit",
                    source, pretty(log.length)));
  }
  log.nodes = static_cast<int>(nodes.all().size());
  log.causes = causes.all();
  const auto is_unknown = [](const FaultRecord& record) { return !record.unknown_effect.empty(); };
  if (const auto first = std::ranges::find_if(records, is_unknown); first != records.end()) {
    log.warnings.push_back(fmt::format(
        "{}: an effect such as {} is none of stop, slow and stall, so its fault is taken to stop the job",
        source, quote(first->unknown_effect)));
  }
  return log;
}

}  // namespace lockstep::sim
