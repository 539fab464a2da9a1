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
  keys.require("name", cause.name, "The name by which results refer to this cause");
  keys.add("per", cause.per, Component::Node,
           "The kind of component that `per_1000_days` applies to. The job's failure rate grows with the "
           "number of them");
  keys.require("per_1000_days", cause.per_1000_days,
               "The mean number of failures of one such component in 1,000 days", between(0, 1e9));
  keys.optional("detect", cause.detect,
                "The time to detect a failure of this kind. The default is `failures.detect`",
                duration_range);
  keys.optional("restart", cause.restart,
                "The time to restart after a failure of this kind. The default is `failures.restart`",
                duration_range);
  keys.add("needs_repair", cause.needs_repair, true,
           "The failure takes a node away for repair, along with any checkpoint in its memory or on its "
           "disks. Use false for a software crash");
  keys.optional(
      "repair", cause.repair,
      "The mean time to repair a node after a failure of this kind. The default is `failures.repair`",
      duration_range);
  keys.add("wipes_fast_tier", cause.wipes_fast_tier, false,
           "The failure destroys all fast checkpoints, as a power cut or silent data corruption does");
}

void describe(Keys& keys, Maintenance& maintenance) {
  keys.require("every", maintenance.every, "The wall-clock time from one planned stop to the next",
               period_range);
  keys.add("duration", maintenance.duration, Seconds{},
           "How long each stop lasts, not counting the time to restart and to load the checkpoint",
           duration_range);
}

void describe(Keys& keys, Failures& failures) {
  keys.optional("name", failures.name, "A name for these failure settings. It does not change the result");
  keys.optional("description", failures.description, "A one-line description of these failure settings");
  keys.optional("mtbf", failures.mtbf,
                "The mean time between failures of the whole job, counting only the time when it is running",
                between(1e-3, 1e15));
  keys.optional("per_1000_node_days", failures.per_1000_node_days,
                "The mean number of failures of one node in 1,000 days. Use it instead of `mtbf` to make a "
                "larger job fail more often",
                between(0, 1e9));
  keys.optional("causes", failures.causes,
                "The kinds of failure, each with its own rate and recovery times. If you also set `mtbf` or "
                "`per_1000_node_days`, that sets the total rate, and the causes set only the proportions");
  keys.add("weibull_shape", failures.weibull_shape, 1,
           "The shape of the Weibull distribution of the times between failures. 1 makes them exponential. "
           "Below 1, failures come in bursts, at the same mean rate",
           between(0.2, 10));
  keys.optional("trace", failures.trace,
                "The path of a log of real faults to replay: a CSV file with the columns node, start and "
                "end, or a JSON file in InfiniteHBD's format");
  keys.optional("trace_nodes", failures.trace_nodes,
                "The number of nodes that the log covers, including those that never failed. The default is "
                "the number of nodes that it names",
                between(1, limits::gpus));
  keys.optional("trace_start", failures.trace_start,
                "How far into the log the job starts. By default each trial starts at a random point",
                duration_range);
  keys.optional("trace_time_unit", failures.trace_time_unit,
                "The unit of the log's times if they are plain numbers, such as \"1s\". For a JSON log, the "
                "default is a day",
                period_range);
  keys.add("detect", failures.detect, 2 * minute,
           "The time from a failure until it has been noticed and located", duration_range);
  keys.add("restart", failures.restart, 5 * minute,
           "The time from locating a failure until the job is ready to load its checkpoint", duration_range);
  keys.optional("maintenance", failures.maintenance,
                "Planned stops of the job, which saves a checkpoint before each. By default there are none");
  keys.optional("spares", failures.spares,
                "The number of spare nodes, which count towards the cost. Without this key, a broken node is "
                "always replaced at once and at no cost",
                between(0, limits::gpus));
  keys.optional("repair", failures.repair,
                "The mean time to repair a broken node, which then becomes a spare. The default is one day",
                duration_range);
  keys.optional("repair_median", failures.repair_median,
                "If you set this, repair times follow a log-normal distribution with this median. By default "
                "every repair takes the mean time",
                period_range);
  keys.add("without_spares", failures.without_spares, WithoutSpares::Wait,
           "What the job does when a node breaks and no spare is left: `wait` for a repair, or `shrink` to "
           "fewer data-parallel replicas and continue");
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
