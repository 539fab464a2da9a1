#include "sim/whole_run/failures.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/limits.hpp"
#include "common/text.hpp"
#include "sim/whole_run/time_ranges.hpp"

namespace lockstep::sim {
namespace {

constexpr size_t most_causes = 1000;

void refuse_both(const char* one, const char* other, Problems& problems) {
  problems.add(
      fmt::format("failures.{}", one),
      fmt::format("failures.{0} also says how often the job fails. Keep one of them; null removes a key "
                  "that a preset or the file gave, as in --set failures.{0}=null",
                  other));
}

void check_rate(const Failures& failures, Problems& problems) {
  if (failures.mtbf && failures.per_1000_node_days) {
    refuse_both("mtbf", "per_1000_node_days", problems);
  }
  const char* rate = failures.mtbf                 ? "mtbf"
                     : failures.per_1000_node_days ? "per_1000_node_days"
                     : failures.causes             ? "causes"
                                                   : nullptr;
  if (failures.trace && rate != nullptr) {
    refuse_both("trace", rate, problems);
  }
  if (!failures.trace && rate == nullptr && !failures.maintenance) {
    problems.add(
        "failures",
        "says nothing of how often the job fails. Give one of mtbf, per_1000_node_days, causes or trace, "
        "or start from the preset \"llama3\"");
  }
  if (rate == nullptr && failures.weibull_shape != 1) {
    problems.add(
        "failures.weibull_shape",
        fmt::format("{} shapes the gaps of mtbf, per_1000_node_days or causes, and none is given. Remove it",
                    failures.weibull_shape));
  }
}

void check_causes(const std::vector<Cause>& causes, Problems& problems) {
  if (causes.size() > most_causes) {
    problems.add("failures.causes",
                 fmt::format("has {} causes; the limit is {}", causes.size(), most_causes));
    return;
  }
  if (std::none_of(causes.begin(), causes.end(),
                   [](const Cause& cause) { return cause.per_1000_days > 0; })) {
    problems.add("failures.causes", "has no cause with a rate above 0. Add one, or remove the key");
  }
  for (auto cause = causes.begin(); cause != causes.end(); ++cause) {
    const std::string place = fmt::format("failures.causes.{}", cause - causes.begin());
    if (std::any_of(causes.begin(), cause,
                    [&](const Cause& other) { return same_name(other.name, cause->name); })) {
      problems.add(place + ".name",
                   quote(cause->name) + " names an earlier cause too. Give each its own name");
    }
    if (cause->repair && !cause->needs_repair) {
      problems.add(place + ".repair",
                   pretty(*cause->repair) + " is given, but needs_repair is false. Remove one");
    }
  }
}

void check_trace(const Failures& failures, Problems& problems) {
  const auto needs_trace = [&](bool given, const char* key) {
    if (given && !failures.trace) {
      problems.add(key,
                   "describes a fault log, but failures.trace names none. Give the log, or remove this key");
    }
  };
  needs_trace(failures.trace_nodes.has_value(), "failures.trace_nodes");
  needs_trace(failures.trace_start.has_value(), "failures.trace_start");
  needs_trace(failures.trace_time_unit.has_value(), "failures.trace_time_unit");
}

void check_repairs(const Failures& failures, Problems& problems) {
  if (failures.trace && (failures.repair || failures.repair_median)) {
    problems.add(failures.repair ? "failures.repair" : "failures.repair_median",
                 "the log in failures.trace says how long each repair took. Remove this key");
  }
  const Seconds mean = failures.repair.value_or(usual_repair);
  if (failures.repair_median && *failures.repair_median > mean) {
    problems.add("failures.repair_median",
                 fmt::format("{} is more than the mean, failures.repair, of {}. Lower it, or raise the mean",
                             pretty(*failures.repair_median), pretty(mean)));
  }
}

}  // namespace

void describe(Keys& keys, Cause& cause) {
  keys.require("name", cause.name, "As the results show it");
  keys.add("per", cause.per, Component::Node, "What the rate is counted against");
  keys.require("per_1000_days", cause.per_1000_days, "Failures of one such component in 1,000 days",
               between(0, 1e9));
  keys.optional("detect", cause.detect, "Replaces failures.detect for this cause", duration_range);
  keys.optional("restart", cause.restart, "Replaces failures.restart for this cause", duration_range);
  keys.add("needs_repair", cause.needs_repair, true,
           "A node leaves for repair, with its memory and disks; false for a crash of software");
  keys.optional("repair", cause.repair, "Replaces failures.repair for this cause", duration_range);
  keys.add("wipes_fast_tier", cause.wipes_fast_tier, false,
           "No fast checkpoint survives, as after a power cut or silent corruption");
}

void describe(Keys& keys, Maintenance& maintenance) {
  keys.require("every", maintenance.every, "Wall time from one planned stop to the next", period_range);
  keys.add("duration", maintenance.duration, Seconds{},
           "How long it lasts, before the restart and the reload", duration_range);
}

void describe(Keys& keys, Failures& failures) {
  keys.optional("name", failures.name, "A name for these settings");
  keys.optional("description", failures.description, "One line about them");
  keys.optional("mtbf", failures.mtbf, "Mean time between failures of the whole job, while it is up",
                between(1e-3, 1e15));
  keys.optional("per_1000_node_days", failures.per_1000_node_days,
                "Failures per 1,000 node-days, so that the job's rate grows with its nodes", between(0, 1e9));
  keys.optional(
      "causes", failures.causes,
      "Causes with their own rates and recovery. Beside mtbf or per_1000_node_days they give only the mix");
  keys.add("weibull_shape", failures.weibull_shape, 1,
           "Of the gaps between failures: 1 is exponential, and less is burstier at the same mean",
           between(0.2, 10));
  keys.optional("trace", failures.trace,
                "A recorded fault log to replay: a CSV of node, start and end, or InfiniteHBD's JSON");
  keys.optional(
      "trace_nodes", failures.trace_nodes,
      "The nodes that the log watched, those that never failed included; if absent, those that it names",
      between(1, limits::gpus));
  keys.optional("trace_start", failures.trace_start,
                "How far into the log the job starts; if absent, each trial draws its own start",
                duration_range);
  keys.optional("trace_time_unit", failures.trace_time_unit,
                "What 1 means where the log's times are bare numbers, such as \"1s\"; a day in a JSON log",
                period_range);
  keys.add("detect", failures.detect, 2 * minute, "From a failure until it is noticed and located",
           duration_range);
  keys.add("restart", failures.restart, 5 * minute,
           "From then until the job is ready to reload its checkpoint", duration_range);
  keys.optional("maintenance", failures.maintenance, "Planned stops, each after a save; none if absent");
  keys.optional(
      "spares", failures.spares,
      "Spare nodes, which are paid for; if absent, a broken node is always replaced at once and for free",
      between(0, limits::gpus));
  keys.optional("repair", failures.repair, "Mean time until a broken node joins the spares; a day if absent",
                duration_range);
  keys.optional("repair_median", failures.repair_median,
                "Makes repair times log-normal with this median; if absent, they are all equal",
                period_range);
  keys.add("without_spares", failures.without_spares, WithoutSpares::Wait,
           "When no spare is left: wait for a repair, or go on with fewer data-parallel replicas");
}

void check(const Failures& failures, Problems& problems) {
  check_rate(failures, problems);
  if (failures.causes) {
    check_causes(*failures.causes, problems);
  }
  check_trace(failures, problems);
  check_repairs(failures, problems);
}

}  // namespace lockstep::sim
