#include "analysis/scenario/traits.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "topology/network/fabric.hpp"

namespace lockstep::analysis {

bool is_whole_run(const Scenario& scenario) {
  return scenario.training && scenario.training->tokens;
}

bool can_fail(const Scenario& scenario) {
  const auto& failures = scenario.failures;
  return is_whole_run(scenario) && failures &&
         (failures->mtbf || failures->per_1000_node_days || failures->causes || failures->trace);
}

bool has_fast_tier(const Scenario& scenario, sim::FastMedium medium) {
  return scenario.checkpoint && scenario.checkpoint->fast && scenario.checkpoint->fast->medium == medium;
}

bool has_placement(const platforms::Cluster& cluster, platforms::Placement placement) {
  const auto* rule = std::get_if<platforms::Placement>(&cluster.placement);
  return rule != nullptr && *rule == placement && !cluster.nodelist;
}

bool stays_in_one_domain(const platforms::Cluster& cluster) {
  if (cluster.fabric.kind == topology::FabricKind::File || site_count(cluster) > 1) {
    return platforms::job_nodes(cluster) == 1;
  }
  const bool packed = has_placement(cluster, platforms::Placement::Packed);
  return platforms::job_nodes(cluster) == 1 ||
         (packed ? cluster.gpus <= segment_of(cluster) : *cluster.installed_gpus <= *cluster.domain_gpus);
}

bool has_only_leaves(const platforms::Cluster& cluster) {
  const topology::FabricSpec& spec = cluster.fabric;
  // The test of size spares a large fabric from being built again.
  return spec.kind != topology::FabricKind::File &&
         platforms::installed_nodes(cluster) <= spec.switch_ports && fabric_of(cluster).cables.empty();
}

bool may_degrade_scale_up(const platforms::Degraded& degraded) {
  Json json;
  write_keys(degraded, json);
  const auto mentions_scale_up = [&](const char* list) {
    const std::string text = lower_case(json[list].dump());
    return text.find("gpu") != std::string::npos || text.find("nvswitch") != std::string::npos;
  };
  return std::ranges::any_of(std::array{"slow_links", "slow_switches", "dead_links", "dead_switches"},
                             mentions_scale_up);
}

std::vector<workloads::Axis> axes_in_use(const workloads::Plan& plan, const std::string& order) {
  const std::array degrees = {plan.tp, plan.cp, plan.pp, *plan.dp};
  std::vector<workloads::Axis> axes = workloads::parse_order(order);
  std::erase_if(axes, [&](workloads::Axis axis) { return degrees[static_cast<size_t>(axis)] == 1; });
  return axes;
}

bool is_recurrent(const workloads::Model& model) {
  return count_layers(model, workloads::Mixer::Linear) + count_layers(model, workloads::Mixer::StateSpace) >
         0;
}

bool draws_at_random(const Scenario& scenario) {
  const auto varies = [](const workloads::Length& length) { return !std::holds_alternative<int>(length); };
  const platforms::Cluster& cluster = scenario.cluster;
  return scenario.degraded.jitter > 0 || has_placement(cluster, platforms::Placement::Random) ||
         cluster.fabric.routing == topology::Routing::Ecmp || can_fail(scenario) ||
         (scenario.training && (scenario.training->expert_imbalance > 0 ||
                                (!scenario.training->balanced_routing && !scenario.training->expert_load))) ||
         (scenario.inference &&
          (varies(scenario.inference->input_tokens) || varies(scenario.inference->output_tokens) ||
           (scenario.inference->load &&
            (scenario.inference->load->requests_per_s || scenario.inference->targets))));
}

}  // namespace lockstep::analysis
