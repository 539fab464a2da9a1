#include "analysis/whole_run/slow_faults.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <vector>

#include "platforms/cluster_network.hpp"
#include "workloads/plan/plan.hpp"

namespace lockstep::analysis {
namespace {

/// Of one kind of part. The steps at any further slowdowns are interpolated.
constexpr size_t most_replayed_slowdowns = 4;

enum class SlowPart { Gpu, Node, Domain, Nic, Leaf, Spine, Job };

/// Replays a step in which one part is slow: the one nearest to the first rank of the middle stage.
class DegradedSteps {
 public:
  DegradedSteps(const Scenario& scenario, const Step& step, const sim::ReplayOptions& options)
      : scenario_(scenario),
        step_(step),
        options_(options),
        network_(build_network(scenario.cluster, scenario.degraded)),
        gpu_(step.machine->gpu_of_rank[first_rank_of_each_stage(scenario.plan)[scenario.plan.pp / 2]]) {
    options_.recorded_ranks.clear();
    options_.recorded_transfers = 0;
  }

  Seconds time_with(SlowPart part, double slowdown, const Progress& progress) const {
    if (part == SlowPart::Job) {
      return step_.time * slowdown;
    }
    Scenario degraded = scenario_;
    slow_network(part, slowdown, degraded.degraded);
    sim::Machine machine = machine_of(degraded);
    for (size_t rank = 0; rank < machine.gpu_of_rank.size(); ++rank) {
      machine.slowdown_of_rank[rank] *= holds(part, machine.gpu_of_rank[rank]) ? slowdown : 1;
    }
    const sim::ReplayOptions options = options_.reporting_to(progress);
    return std::max(step_.time, sim::replay(*step_.trace, machine, options).time);
  }

 private:
  bool holds(SlowPart part, topology::GpuId gpu) const {
    const int node_gpus = network_.nodes().gpus;
    return (part == SlowPart::Gpu && gpu == gpu_) ||
           (part == SlowPart::Node && gpu / node_gpus == gpu_ / node_gpus) ||
           (part == SlowPart::Domain && network_.domain_of(gpu) == network_.domain_of(gpu_));
  }

  void slow_network(SlowPart part, double slowdown, platforms::Degraded& degraded) const {
    if (part != SlowPart::Nic && part != SlowPart::Leaf && part != SlowPart::Spine) {
      return;
    }
    const int port = network_.nic_of(gpu_, 0);
    const topology::DeviceId leaf = network_.leaf_of(port);
    if (part == SlowPart::Nic) {
      const int node = network_.node_of_nic(port);
      degraded.slow_nics.push_back({node, (port - network_.first_nic(node)) / network_.planes(), slowdown});
    } else if (const auto slow = part == SlowPart::Leaf ? leaf : switch_above(leaf)) {
      degraded.slow_switches.push_back({network_.device_name(*slow), slowdown});
    }
  }

  std::optional<topology::DeviceId> switch_above(topology::DeviceId leaf) const {
    for (const topology::Cable& cable : network_.fabric_cables()) {
      const topology::DeviceId other = cable.a + cable.b - leaf;
      if ((cable.a == leaf || cable.b == leaf) && network_.switches()[other].level > 0) {
        return other;
      }
    }
    return std::nullopt;
  }

  const Scenario& scenario_;
  const Step& step_;
  sim::ReplayOptions options_;
  topology::Network network_;
  topology::GpuId gpu_;
};

/// Where the speed at each slowdown of one part is to be written.
using WantedSpeeds = std::map<double, std::vector<double*>>;

/// A step's time is piecewise linear in the slowdown, so a few evenly spread replays describe it.
void find_speeds(SlowPart part, const WantedSpeeds& wanted, const DegradedSteps& steps, Seconds healthy,
                 const Progress& progress) {
  std::vector<double> slowdowns;
  for (auto entry = wanted.upper_bound(1); entry != wanted.end(); ++entry) {
    slowdowns.push_back(entry->first);
  }
  const size_t replays = std::min(most_replayed_slowdowns, slowdowns.size());
  std::map<double, Seconds> replayed = {{1, healthy}};
  for (size_t replay = 0; replay < replays; ++replay) {
    const double slowdown = slowdowns[replay * (slowdowns.size() - 1) / std::max<size_t>(1, replays - 1)];
    replayed[slowdown] = steps.time_with(part, slowdown, nth_portion_of(progress, replay, replays));
  }
  for (const auto& [slowdown, speeds] : wanted) {
    const auto above = replayed.lower_bound(slowdown);
    Seconds time = above->second;
    if (above->first > slowdown) {
      const auto below = std::prev(above);
      time = {std::lerp(below->second.value, time.value,
                        (slowdown - below->first) / (above->first - below->first))};
    }
    for (double* speed : speeds) {
      *speed = healthy / time;
    }
  }
}

SlowPart part_of(sim::Component component, const sim::Impact& impact) {
  switch (component) {
    case sim::Component::Gpu:
      return SlowPart::Gpu;
    case sim::Component::Node:
      return SlowPart::Node;
    case sim::Component::Domain:
      return SlowPart::Domain;
    case sim::Component::Nic:
      return SlowPart::Nic;
    case sim::Component::Switch:
      return impact.nodes > 0 ? SlowPart::Leaf : SlowPart::Spine;
    case sim::Component::Job:
      break;
  }
  return SlowPart::Job;
}

}  // namespace

void add_slow_speeds(sim::RunSpec& spec, const Scenario& scenario, const Step& step,
                     const sim::ReplayOptions& options) {
  std::map<SlowPart, WantedSpeeds> wanted;
  if (spec.recording) {
    for (const sim::LoggedFault& fault : spec.recording->log.faults) {
      if (fault.effect == sim::Effect::Slow) {
        wanted[SlowPart::Node][fault.slowdown] = {&spec.recording->speed_at_slowdown[fault.slowdown]};
      }
    }
  }
  // The hazards begin with the scenario's causes.
  for (size_t index = 0;
       const sim::Cause& cause : scenario.failures->causes.value_or(std::vector<sim::Cause>{})) {
    sim::Hazard& hazard = spec.hazards[index++];
    for (sim::Impact& impact : hazard.impacts) {
      if (cause.effect == sim::Effect::Slow && hazard.per_second * impact.share > 0) {
        wanted[part_of(cause.per, impact)][*cause.slowdown].push_back(&impact.speed);
      }
    }
  }
  if (wanted.empty()) {
    return;
  }
  options.begin("Replaying slow faults");
  const DegradedSteps steps(scenario, step, options);
  for (size_t index = 0; const auto& [part, speeds] : wanted) {
    find_speeds(part, speeds, steps, step.time, nth_portion_of(options.progress, index++, wanted.size()));
  }
}

}  // namespace lockstep::analysis
