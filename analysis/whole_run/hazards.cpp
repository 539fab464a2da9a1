#include "analysis/whole_run/hazards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/whole_run/shrinking.hpp"
#include "common/input/files.hpp"
#include "common/text.hpp"
#include "topology/network/fabric.hpp"

namespace lockstep::analysis {
namespace {

constexpr Seconds thousand_days = 1000 * day;
/// A trial keeps its place in each copy of a log.
constexpr int most_log_copies = 10'000;

/// A trial keeps each slow fault until it has passed.
constexpr double most_slow_at_once = 1e5;

/// The components of one kind that a job depends on.
struct Population {
  double count = 1;
  std::vector<sim::Impact> impacts = {sim::Impact{}};
};

/// A leaf takes with it every node that plugs into it. Traffic finds a way round any other switch.
Population switches_of(const platforms::Cluster& cluster) {
  const topology::Fabric fabric = fabric_of(cluster);
  std::set<std::pair<int, int>> plugs;
  std::set<int> leaves;
  for (int node = 0; node < fabric.nodes(); ++node) {
    for (int nic = fabric.first_nic[node]; nic < fabric.first_nic[node + 1]; ++nic) {
      plugs.emplace(node, fabric.nics[nic].leaf);
      leaves.insert(fabric.nics[nic].leaf);
    }
  }
  if (leaves.empty()) {
    return {.count = 0};
  }
  const auto switches = static_cast<double>(fabric.switches.size());
  const double leaf_share = static_cast<double>(leaves.size()) / switches;
  const auto nodes_of_leaf = static_cast<int>((plugs.size() + leaves.size() - 1) / leaves.size());
  return {switches * platforms::job_nodes(cluster) / platforms::installed_nodes(cluster),
          {{.share = leaf_share, .nodes = nodes_of_leaf}, {.share = 1 - leaf_share, .nodes = 0}}};
}

Population population_of(sim::Component component, const platforms::Cluster& cluster) {
  const double nodes = platforms::job_nodes(cluster);
  switch (component) {
    case sim::Component::Gpu:
      return {static_cast<double>(cluster.gpus)};
    case sim::Component::Node:
      return {nodes};
    case sim::Component::Nic:
      return {nodes * *cluster.nics_per_node};
    case sim::Component::Domain:
      return {std::ceil(nodes / job_nodes_per_domain(cluster)), {{.nodes = job_nodes_per_domain(cluster)}}};
    case sim::Component::Switch:
      return switches_of(cluster);
    case sim::Component::Job:
      break;
  }
  return {};
}

/// A log-normal distribution's mean is its median times e^(sigma^2 / 2).
double sigma_of(Seconds mean, std::optional<Seconds> median) {
  return median ? std::sqrt(2 * std::log(mean / *median)) : 0;
}

sim::Hazard hazard_of(const sim::Cause& cause, double per_second, const Scenario& scenario) {
  const sim::Failures& failures = *scenario.failures;
  sim::Hazard hazard{.name = cause.name, .per_second = per_second, .effect = cause.effect, .per = cause.per};
  hazard.duration = cause.duration.value_or(Seconds{});
  hazard.duration_sigma = sigma_of(hazard.duration, cause.duration_median);
  if (cause.effect == sim::Effect::Slow || cause.effect == sim::Effect::Stall) {
    return hazard;
  }
  hazard.detect = cause.detect.value_or(failures.detect);
  hazard.restart = cause.restart.value_or(failures.restart_of(scenario.cluster.gpus));
  if (cause.needs_repair) {
    hazard.repair = cause.repair.value_or(failures.repair.value_or(sim::usual_repair));
  }
  if (cause.wipes_fast_tier || cause.effect == sim::Effect::Corrupt) {
    return hazard;
  }
  if (scenario.checkpoint && scenario.checkpoint->fast) {
    hazard.fast_tier_survives =
        scenario.checkpoint->fast->medium == sim::FastMedium::PeerMemory || !cause.needs_repair;
  }
  if (const int groups = scenario.plan.replica_groups; groups > 1) {
    hazard.group_restart = cause.restart.value_or(failures.restart_of(scenario.cluster.gpus / groups));
  }
  return hazard;
}

/// Where only its name is known, a cause breaks a node.
sim::Cause plain_cause(const std::string& name, sim::Effect effect = sim::Effect::Stop) {
  auto cause = defaults<sim::Cause>();
  cause.name = name;
  cause.effect = effect;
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
  std::map<sim::Component, Population> populations;
  for (const sim::Cause& cause : scenario.failures->causes.value_or(std::vector<sim::Cause>{})) {
    if (!populations.contains(cause.per)) {
      populations[cause.per] = population_of(cause.per, scenario.cluster);
    }
    const Population& population = populations[cause.per];
    sim::Hazard hazard =
        hazard_of(cause, cause.per_1000_days * population.count / thousand_days.value, scenario);
    hazard.impacts = population.impacts;
    if (const double at_once = hazard.per_second * hazard.duration.value;
        cause.effect == sim::Effect::Slow && at_once > most_slow_at_once) {
      throw InputError(fmt::format(
          "failures.causes.{}: about {} of these faults would be under way at once, and the limit is {}. "
          "Lower per_1000_days or duration, or use degraded for parts that are always slow",
          spec.hazards.size(), abbreviated(at_once), with_commas(most_slow_at_once)));
    }
    spec.hazards.push_back(std::move(hazard));
  }
  const double of_causes = spec.failures_per_second();
  if (stated && of_causes > 0) {
    for (sim::Hazard& hazard : spec.hazards) {
      hazard.per_second *= hazard.effect == sim::Effect::Stop ? *stated / of_causes : 1;
    }
  } else if (stated) {
    spec.hazards.push_back(hazard_of(plain_cause("failure"), *stated, scenario));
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
  warnings.insert(warnings.end(), recording.log.warnings.begin(), recording.log.warnings.end());
  if (!failures.trace_nodes) {
    warnings.push_back(fmt::format(
        "the fault log is taken to cover only the {} nodes that it names, and is scaled to the job's {}. If "
        "it also watched nodes that never failed, that overstates the rate: set failures.trace_nodes",
        with_commas(recording.nodes), with_commas(spec.sizes.nodes())));
  }

  spec.hazards.resize(recording.log.causes.size());
  const double copies = static_cast<double>(spec.sizes.nodes()) / recording.nodes;
  for (const sim::LoggedFault& fault : recording.log.faults) {
    sim::Hazard& hazard = spec.hazards[fault.cause];
    if (hazard.name.empty()) {
      hazard = hazard_of(plain_cause(recording.log.causes[fault.cause], fault.effect), 0, scenario);
    }
    hazard.per_second += copies / recording.log.length.value;
  }
}

bool may_shrink(const Scenario& scenario) {
  return scenario.failures->limits_spares() && scenario.plan.replica_groups == 1 &&
         scenario.failures->without_spares == sim::WithoutSpares::Shrink;
}

void add_spares(sim::RunSpec& spec, const Scenario& scenario) {
  const sim::Failures& failures = *scenario.failures;
  const platforms::Cluster& cluster = scenario.cluster;
  spec.spares = failures.spares;
  if (*cluster.domain_gpus > *cluster.gpus_per_node) {
    spec.racks = {job_nodes_per_domain(cluster), failures.spares_per_domain.value_or(0)};
    if (failures.limits_spares() && !failures.auto_spares) {
      spec.spares = failures.spares.value_or(0);
    }
  }
  spec.repair_sigma = sigma_of(failures.repair.value_or(sim::usual_repair), failures.repair_median);
}

void warn_of_idle_settings(const sim::RunSpec& spec, const Scenario& scenario, Warnings& warnings) {
  const sim::Failures& failures = *scenario.failures;
  const auto warn = [&](bool applies, const std::string& text) {
    if (applies) {
      warnings.push_back(text);
    }
  };
  warn(may_shrink(scenario) && spec.sizes.fewest_units == spec.sizes.units,
       "failures.without_spares is shrink, but the plan has no smaller size, or none that fits in memory, "
       "so the job waits");
  warn(scenario.checkpoint && scenario.checkpoint->fast &&
           std::ranges::none_of(spec.hazards, &sim::Hazard::fast_tier_survives),
       "checkpoint.fast survives none of these failures, so it only costs time. A local disk survives only "
       "failures.causes with needs_repair false");
  warn(failures.spares.value_or(0) % spec.racks.nodes != 0,
       fmt::format("a spare outside a rack can only replace all of the job's {} nodes in it, so {} of "
                   "failures.spares are never used. For spares inside each rack, set "
                   "failures.spares_per_domain",
                   spec.racks.nodes, failures.spares.value_or(0) % spec.racks.nodes));
  warn(
      failures.auto_spares_per_domain && spec.racks.nodes > 1 && free_nodes_per_domain(scenario.cluster) == 0,
      "failures.spares_per_domain is auto, but the job leaves no node of a domain free. Lower "
      "cluster.segment_gpus");
  warn(
      failures.auto_spares && spec.racks.nodes > 1 && failures.room_for_spares() == 0,
      "failures.spares can only buy whole spare racks. Spare nodes inside each rack are usually far cheaper: "
      "set failures.spares_per_domain to auto");
  warn(scenario.plan.replica_groups > 1 && scenario.checkpoint && scenario.checkpoint->fast,
       "a replica group takes its state from a peer, so checkpoint.fast helps only when all groups fail");
  warn(failures.lemons && !spec.hazards.empty() &&
           std::ranges::none_of(spec.hazards, &sim::Hazard::breaks_one_node),
       "failures.lemons has no effect: none of failures.causes sends a single node for repair");
  warn(failures.evict_after && failures.trace &&
           std::ranges::count(spec.hazards, sim::Effect::Slow, &sim::Hazard::effect) == 0,
       "failures.evict_after has no effect: the log marks no fault as slow");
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
  spec.planned_restart = failures.restart_of(scenario.cluster.gpus);
  spec.lemons = failures.lemons;
  spec.evict_after = failures.evict_after;
  add_spares(spec, scenario);
  if (may_shrink(scenario)) {
    allow_shrinking(spec.sizes, scenario, step_time, options);
  }
  warn_of_idle_settings(spec, scenario, warnings);
}

}  // namespace lockstep::analysis
