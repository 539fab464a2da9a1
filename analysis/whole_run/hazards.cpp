#include "analysis/whole_run/hazards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/whole_run/shrinking.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"
#include "topology/families/families.hpp"
#include "topology/network/fabric.hpp"
#include "topology/network/nodes.hpp"

namespace lockstep::analysis {
namespace {

constexpr Seconds thousand_days = 1000 * day;
/// A trial keeps its place in each copy of a log.
constexpr int most_log_copies = 10'000;

double installed_switches(const platforms::Cluster& cluster) {
  topology::FabricSpec fabric = cluster.fabric;
  return static_cast<double>(topology::build_fabric(fabric, platforms::nodes_of(cluster)).switches.size());
}

double count_of(sim::Component component, const platforms::Cluster& cluster) {
  switch (component) {
    case sim::Component::Gpu:
      return cluster.gpus;
    case sim::Component::Node:
      return platforms::job_nodes(cluster);
    case sim::Component::Switch:
      return installed_switches(cluster) * platforms::job_nodes(cluster) /
             platforms::installed_nodes(cluster);
    case sim::Component::Job:
      break;
  }
  return 1;
}

sim::Hazard hazard_of(const sim::Cause& cause, double per_second, const Scenario& scenario) {
  const sim::Failures& failures = *scenario.failures;
  sim::Hazard hazard;
  hazard.name = cause.name;
  hazard.per_second = per_second;
  hazard.detect = cause.detect.value_or(failures.detect);
  hazard.restart = cause.restart.value_or(failures.restart);
  if (cause.needs_repair) {
    hazard.repair = cause.repair.value_or(failures.repair.value_or(sim::usual_repair));
  }
  if (scenario.checkpoint && scenario.checkpoint->fast && !cause.wipes_fast_tier) {
    hazard.fast_tier_survives =
        scenario.checkpoint->fast->medium == sim::FastMedium::PeerMemory || !cause.needs_repair;
  }
  return hazard;
}

/// Where only its name is known, a cause breaks a node.
sim::Cause plain_cause(const std::string& name) {
  auto cause = defaults<sim::Cause>();
  cause.name = name;
  return cause;
}

std::optional<double> stated_per_second(const Scenario& scenario) {
  const sim::Failures& failures = *scenario.failures;
  if (failures.mtbf) {
    return 1 / failures.mtbf->value;
  }
  if (failures.per_1000_node_days) {
    return *failures.per_1000_node_days * platforms::job_nodes(scenario.cluster) / thousand_days.value;
  }
  return std::nullopt;
}

void add_random_hazards(sim::RunSpec& spec, const Scenario& scenario) {
  const std::optional<double> stated = stated_per_second(scenario);
  std::map<sim::Component, double> counts;
  for (const sim::Cause& cause : scenario.failures->causes.value_or(std::vector<sim::Cause>{})) {
    if (!counts.contains(cause.per)) {
      counts[cause.per] = count_of(cause.per, scenario.cluster);
    }
    const double per_1000_days = cause.per_1000_days * counts[cause.per];
    spec.hazards.push_back(hazard_of(cause, per_1000_days / thousand_days.value, scenario));
  }
  const double of_causes = spec.failures_per_second();
  if (stated && of_causes > 0) {
    for (sim::Hazard& hazard : spec.hazards) {
      hazard.per_second = hazard.per_second / of_causes * *stated;
    }
  } else if (stated) {
    spec.hazards = {hazard_of(plain_cause("failure"), *stated, scenario)};
  }
}

void check_recording(const sim::Recording& recording, int job_nodes) {
  Problems problems;
  if (recording.nodes < recording.log.nodes) {
    problems.add("failures.trace_nodes",
                 fmt::format("{} is fewer than the {} nodes that the log names. Raise it", recording.nodes,
                             recording.log.nodes));
  }
  if (job_nodes / recording.nodes > most_log_copies) {
    problems.add(
        "failures.trace_nodes",
        fmt::format("a log of {} nodes is too small to stand for the job's {}. Give the number that it "
                    "watched, or use failures.per_1000_node_days",
                    recording.nodes, with_commas(job_nodes)));
  }
  if (recording.start && *recording.start > recording.log.length) {
    problems.add("failures.trace_start", fmt::format("{} is past the log's end, at {}. Lower it",
                                                     pretty(*recording.start), pretty(recording.log.length)));
  }
  problems.throw_if_any();
}

void add_recorded_hazards(sim::RunSpec& spec, const Scenario& scenario, Warnings& warnings) {
  const sim::Failures& failures = *scenario.failures;
  sim::Recording& recording = spec.recording.emplace();
  recording.log = sim::parse_fault_log(read_text(*failures.trace), *failures.trace, failures.trace_time_unit);
  recording.nodes = failures.trace_nodes.value_or(recording.log.nodes);
  recording.start = failures.trace_start;
  check_recording(recording, spec.sizes.nodes());
  if (!failures.trace_nodes) {
    warnings.push_back(fmt::format(
        "the fault log is taken to cover only the {} nodes that it names, and is scaled to the job's {}. If "
        "it also watched nodes that never failed, that overstates the rate: set failures.trace_nodes",
        with_commas(recording.nodes), with_commas(spec.sizes.nodes())));
  }

  for (const std::string& name : recording.log.causes) {
    spec.hazards.push_back(hazard_of(plain_cause(name), 0, scenario));
  }
  const double copies = static_cast<double>(spec.sizes.nodes()) / recording.nodes;
  for (const sim::LoggedFault& fault : recording.log.faults) {
    spec.hazards[fault.cause].per_second += copies / recording.log.length.value;
  }
}

void warn_of_idle_settings(const sim::RunSpec& spec, const sim::Failures& failures, Warnings& warnings) {
  const bool shrinks = failures.without_spares == sim::WithoutSpares::Shrink;
  if (failures.spares && shrinks && spec.sizes.fewest_units == spec.sizes.units) {
    warnings.emplace_back(
        "failures.without_spares is shrink, but the plan has no smaller size, or none that fits in memory, "
        "so the job waits");
  }
}

}  // namespace

void add_failures(sim::RunSpec& spec, const Scenario& scenario, Seconds step_time,
                  const sim::ReplayOptions& options, Warnings& warnings) {
  const sim::Failures& failures = *scenario.failures;
  if (failures.trace) {
    add_recorded_hazards(spec, scenario, warnings);
  } else {
    add_random_hazards(spec, scenario);
  }
  spec.weibull_shape = failures.weibull_shape;
  spec.maintenance = failures.maintenance;
  spec.planned_restart = failures.restart;
  spec.spares = failures.spares;
  if (failures.repair_median) {
    // A log-normal distribution's mean is its median times e^(sigma^2 / 2).
    spec.repair_sigma =
        std::sqrt(2 * std::log(failures.repair.value_or(sim::usual_repair) / *failures.repair_median));
  }
  if (failures.spares && failures.without_spares == sim::WithoutSpares::Shrink) {
    allow_shrinking(spec.sizes, scenario, step_time, options);
  }
  warn_of_idle_settings(spec, failures, warnings);
  const auto survived = [](const sim::Hazard& hazard) { return hazard.fast_tier_survives; };
  if (scenario.checkpoint && scenario.checkpoint->fast && std::ranges::none_of(spec.hazards, survived)) {
    warnings.emplace_back(
        "checkpoint.fast survives none of these failures, so it only costs time. A local disk survives only "
        "failures.causes with needs_repair false");
  }
}

}  // namespace lockstep::analysis
