// When the keys of a GPU, a software profile, a node and a fabric have no effect.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/scenario/traits.hpp"
#include "analysis/scenario/unused_key_rules.hpp"

namespace lockstep::analysis {
namespace {

/// The GPU's usual node only supplies defaults for the cluster's own keys.
void add_override_rules(const Scenario& scenario, UnusedKeys& unused) {
  const platforms::Cluster& cluster = scenario.cluster;
  const platforms::UsualNode& node = cluster.gpu.node;
  const auto overridden = [&](bool applies, const std::string& gpu_key, const std::string& cluster_key) {
    unused.when(applies, {"cluster.gpu." + gpu_key}, "cluster." + cluster_key + " overrides it");
  };
  const int gpus = *cluster.gpus_per_node;
  const bool own_nics = *cluster.nics_per_node != (gpus * node.nics + node.gpus - 1) / node.gpus;
  // A mesh's bandwidth follows from the size of the usual node.
  const bool mesh = cluster.scale_up == topology::ScaleUp::Mesh;
  overridden(own_nics, "node.nics", "nics_per_node");
  overridden(node.gpus != gpus && own_nics && !mesh && node.domain_gpus == 0, "node.gpus", "gpus_per_node");
  overridden(node.nic_bandwidth != cluster.nic_bandwidth, "node.nic_bandwidth", "nic_bandwidth");
  overridden(node.scale_up != cluster.scale_up, "node.scale_up", "scale_up");
  overridden(node.scale_up_bandwidth != cluster.scale_up_bandwidth && !mesh, "node.scale_up_bandwidth",
             "scale_up_bandwidth");
  overridden(
      node.domain_gpus > node.gpus && std::max(1, node.domain_gpus / gpus) * gpus != cluster.domain_gpus,
      "node.domain_gpus", "domain_gpus");
  overridden(cluster.price_per_gpu_hour.has_value(), "price_per_gpu_hour", "price_per_gpu_hour");
}

void add_software_rules(const Scenario& scenario, UnusedKeys& unused) {
  const bool ideal = scenario.software.ideal;
  unused.when(ideal,
              {"cluster.fabric.technology", "cluster.fabric.base_latency", "cluster.fabric.switch_latency"},
              "ideal software has no latencies");
  unused.when(ideal,
              {"cluster.gpu.generation", "cluster.gpu.memory_bandwidth", "cluster.gpu.attainable",
               "cluster.gpu.cores"},
              "ideal software runs every kernel at the GPU's peak rate");
  unused.when(ideal, {"model.rotary", "training.fused_loss"},
              "under ideal software, only matrix work takes time");
  const std::string generation = name_of(scenario.cluster.gpu.generation);
  for (const std::string& other : all_names<platforms::Generation>()) {
    unused.when(other != generation && other != "other", {"software.*." + other},
                "cluster.gpu.generation is " + generation);
  }
  Json profile;
  write_keys(scenario.software, profile);
  for (const auto& number : profile.items()) {
    unused.when(generation != "other" && number.value().contains(generation),
                {"software." + number.key() + ".other"},
                "the profile has a number of its own for " + generation);
  }
}

void add_node_rules(const Scenario& scenario, UnusedKeys& unused) {
  using topology::ScaleUp;
  const platforms::Cluster& cluster = scenario.cluster;
  const bool one_gpu = cluster.gpus == 1;
  unused.when(one_gpu,
              {"cluster.scale_up", "cluster.scale_up_bandwidth", "cluster.gpu.node.scale_up",
               "cluster.gpu.node.scale_up_bandwidth", "cluster.gpu.in_switch_reduction",
               "software.scale_up_efficiency", "software.scale_up_factor", "software.latency_factor",
               "software.collective_overhead", "software.overlap_slowdown", "software.speed_spread"},
              "the job has only one GPU");
  unused.when(one_gpu && !is_whole_run(scenario), {"cluster.gpus_per_node", "cluster.gpu.node.gpus"},
              "the job has only one GPU");
  unused.when(one_gpu && scenario.degraded.jitter == 0,
              {"cluster.placement", "cluster.nodelist", "cluster.installed_gpus"},
              "the job has only one GPU");
  unused.when(platforms::installed_nodes(cluster) == 1, {"cluster.placement", "cluster.nodelist"},
              "the cluster has only one node");
  unused.when(platforms::job_nodes(cluster) == 1 && cluster.scale_up != ScaleUp::Torus,
              {"cluster.domain_gpus", "cluster.gpu.node.domain_gpus"}, "the job has only one node");
  unused.when(cluster.scale_up != ScaleUp::Switch, {"cluster.gpu.in_switch_reduction"},
              "cluster.scale_up is not a switch");

  const bool copies_to_host = is_whole_run(scenario) || (scenario.inference && scenario.inference->offload) ||
                              scenario.plan.offload_optimizer || scenario.plan.offload_layers > 0;
  const bool over_pcie =
      !one_gpu && (cluster.scale_up == ScaleUp::Pcie || cluster.scale_up == ScaleUp::Pairs);
  unused.when(!copies_to_host && !over_pcie && stays_in_one_domain(cluster), {"cluster.gpu.host_link"},
              "it limits no checkpoint, offloaded weight or message of this job");
}

constexpr const char* no_traffic = "the job stays inside one node or scale-up domain";

void add_routing_rules(const Scenario& scenario, bool only_leaves, UnusedKeys& unused) {
  const platforms::Cluster& cluster = scenario.cluster;
  const topology::FabricSpec& fabric = cluster.fabric;
  const bool inside = stays_in_one_domain(cluster);
  unused.when(inside, {"cluster.pxn", "cluster.fabric.flow_control", "cluster.fabric.spreading_efficiency"},
              no_traffic);
  unused.when(inside && !is_whole_run(scenario), {"cluster.fabric.planes"}, no_traffic);
  unused.when(cluster.nics_per_node == 1 || cluster.gpus_per_node == 1, {"cluster.pxn"},
              "a node has only one rail");
  unused.when(cluster.scale_up == topology::ScaleUp::Pcie || cluster.scale_up == topology::ScaleUp::Torus,
              {"cluster.pxn"}, "it needs NVLink between the GPUs of a node");
  unused.when(fabric.kind == topology::FabricKind::RailOnly, {"cluster.pxn"},
              "on a rail-only fabric, traffic must cross to the receiver's rail in any case");
  unused.when(fabric.routing == topology::Routing::Ecmp, {"cluster.fabric.spreading_efficiency"},
              "ECMP keeps each flow on one cable");
  unused.when(only_leaves, {"cluster.fabric.spreading_efficiency"}, "the fabric has no spines");
  unused.when(inside && cluster.segment_gpus == cluster.domain_gpus, {"cluster.segment_gpus"},
              "the whole job fits in one segment");
}

void add_fabric_rules(const Scenario& scenario, UnusedKeys& unused) {
  const platforms::Cluster& cluster = scenario.cluster;
  const topology::FabricSpec& fabric = cluster.fabric;
  const bool inside = stays_in_one_domain(cluster);
  unused.when(inside,
              {"cluster.fabric.routing", "cluster.fabric.technology", "cluster.fabric.base_latency",
               "cluster.fabric.switch_latency", "cluster.fabric.sharp", "software.network_efficiency",
               "software.network_factor", "degraded.slow_nics"},
              no_traffic);
  unused.when(
      inside && !may_degrade_scale_up(scenario.degraded),
      {"degraded.slow_links", "degraded.slow_switches", "degraded.dead_links", "degraded.dead_switches"},
      no_traffic);
  const bool saves_through_nics =
      is_whole_run(scenario) &&
      (cluster.storage.shares_fabric || has_fast_tier(scenario, sim::FastMedium::PeerMemory));
  const bool counts_switches =
      is_whole_run(scenario) && scenario.failures && scenario.failures->causes &&
      std::ranges::count(*scenario.failures->causes, sim::Component::Switch, &sim::Cause::per) > 0;
  unused.when(inside && !saves_through_nics && !counts_switches,
              {"cluster.nics_per_node", "cluster.nic_bandwidth", "cluster.gpu.node.nics",
               "cluster.gpu.node.nic_bandwidth"},
              no_traffic);
  // A file also names the nodes, and says how many there are.
  const bool unneeded = inside && !counts_switches && fabric.kind != topology::FabricKind::File;
  unused.when(unneeded,
              {"cluster.fabric.kind", "cluster.fabric.switch_ports", "cluster.fabric.spine_ports",
               "cluster.fabric.nodes_per_leaf", "cluster.fabric.nodes_per_pod"},
              no_traffic);
  unused.when(unneeded && has_placement(cluster, platforms::Placement::Packed), {"cluster.installed_gpus"},
              no_traffic);

  const bool only_leaves = has_only_leaves(cluster);
  unused.when(only_leaves, {"cluster.fabric.spine_ports", "cluster.fabric.routing"},
              "the fabric has no spines");
  unused.when(only_leaves && fabric.kind == topology::FabricKind::Dragonfly, {"cluster.fabric.kind"},
              "a dragonfly of this size is a single switch");
  unused.when(fabric.base_latency && fabric.switch_latency, {"cluster.fabric.technology"},
              "base_latency and switch_latency replace its latencies");
  add_routing_rules(scenario, only_leaves, unused);
}

}  // namespace

void add_machine_rules(const Scenario& scenario, UnusedKeys& unused) {
  for (const auto add_rules : {add_override_rules, add_software_rules, add_node_rules, add_fabric_rules}) {
    add_rules(scenario, unused);
  }
}

}  // namespace lockstep::analysis
