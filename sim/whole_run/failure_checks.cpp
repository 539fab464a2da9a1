// The `failures` keys that contradict each other.
#include <fmt/format.h>

#include <algorithm>

#include "common/names.hpp"
#include "common/text.hpp"
#include "sim/whole_run/failures.hpp"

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

void check_effect(const Cause& cause, const std::string& place, Problems& problems) {
  const std::string effect = name_of(cause.effect);
  const auto check_key = [&](const char* key, bool given, bool needed, bool allowed, const char* example) {
    if (needed && !given) {
      problems.add(place + "." + key,
                   fmt::format("the effect {} needs this key. Add it, as in {}", effect, example));
    } else if (given && !allowed) {
      problems.add(place + "." + key,
                   fmt::format("does not apply to the effect {}. Remove it, or change the effect", effect));
    }
  };
  const bool is_slow = cause.effect == Effect::Slow;
  const bool lasts = cause.effect != Effect::Stop;
  const bool passes = is_slow || cause.effect == Effect::Stall;
  check_key("slowdown", cause.slowdown.has_value(), is_slow, is_slow, R"("slowdown": 1.3)");
  check_key("duration", cause.duration.has_value(), lasts, lasts, R"("duration": "10min")");
  check_key("duration_median", cause.duration_median.has_value(), false, passes, "");
  check_key("detect", cause.detect.has_value(), false, !passes, "");
  check_key("restart", cause.restart.has_value(), false, !passes, "");
  check_key("repair", cause.repair.has_value(), false, !passes, "");
  check_key("wipes_fast_tier", cause.wipes_fast_tier, false, !passes, "");
  if (cause.duration && cause.duration_median > cause.duration) {
    problems.add(place + ".duration_median",
                 fmt::format("{} is more than the mean, duration, of {}. Lower it, or raise the mean",
                             pretty(*cause.duration_median), pretty(*cause.duration)));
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
    check_effect(*cause, place, problems);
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
  if (failures.trace && failures.lemons) {
    problems.add("failures.lemons", "the log in failures.trace says which nodes fail. Remove this key");
  }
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

void check(const Failures& failures, Problems& problems) {
  check_rate(failures, problems);
  if (failures.causes) {
    check_causes(*failures.causes, problems);
  }
  check_trace(failures, problems);
  check_repairs(failures, problems);
}

}  // namespace lockstep::sim
