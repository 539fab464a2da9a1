#include "platforms/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/input/keys.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"
#include "topology/families/families.hpp"
#include "topology/network/fabric.hpp"
#include "topology/network/nodes.hpp"

namespace lockstep::platforms {
namespace {

using topology::ScaleUp;

constexpr int most_in_a_node = topology::Nodes::most_in_a_node;
/// A mesh's cables grow with the square of its GPUs.
constexpr int most_in_a_mesh = 16;
constexpr int most_nics = 2 * limits::gpus;

bool can_span_nodes(ScaleUp kind) {
  return kind == ScaleUp::Switch || kind == ScaleUp::Torus;
}

ByteRate usual_scale_up_bandwidth(const Cluster& cluster) {
  const UsualNode& usual = cluster.gpu.node;
  if (cluster.scale_up == ScaleUp::Pcie && usual.scale_up != ScaleUp::Pcie) {
    return cluster.gpu.host_link;
  }
  // Part of a mesh has only the links among its own GPUs.
  const int gpus = *cluster.gpus_per_node;
  if (cluster.scale_up == ScaleUp::Mesh && usual.scale_up == ScaleUp::Mesh && gpus > 1 && gpus < usual.gpus) {
    return usual.scale_up_bandwidth * (gpus - 1) / (usual.gpus - 1);
  }
  return usual.scale_up_bandwidth;
}

/// A node of another size keeps the usual node's NICs per GPU, and as much of its domain as fits whole nodes.
void fill_in_node(Cluster& cluster) {
  const UsualNode& usual = cluster.gpu.node;
  const int gpus = cluster.gpus_per_node.value_or(usual.gpus);
  const auto nics = static_cast<int>(std::ceil(static_cast<double>(gpus) * usual.nics / usual.gpus));
  cluster.gpus_per_node = gpus;
  cluster.nics_per_node = cluster.nics_per_node.value_or(std::min(nics, most_in_a_node));
  cluster.nic_bandwidth = cluster.nic_bandwidth.value_or(usual.nic_bandwidth);
  cluster.scale_up = cluster.scale_up.value_or(usual.scale_up);
  cluster.scale_up_bandwidth = cluster.scale_up_bandwidth.value_or(usual_scale_up_bandwidth(cluster));
  const bool spans_nodes = can_span_nodes(*cluster.scale_up) && usual.domain_gpus > usual.gpus;
  cluster.domain_gpus =
      cluster.domain_gpus.value_or(spans_nodes ? std::max(1, usual.domain_gpus / gpus) * gpus : gpus);
}

void check_node(const Cluster& cluster, Problems& problems) {
  const int gpus = *cluster.gpus_per_node;
  const int domain = *cluster.domain_gpus;
  if (domain % gpus != 0) {
    problems.add("cluster.domain_gpus", fmt::format("{} is not a whole number of {}-GPU nodes; use {}",
                                                    domain, gpus, std::max(1, domain / gpus) * gpus));
  } else if (domain > gpus && !can_span_nodes(*cluster.scale_up)) {
    problems.add(
        "cluster.domain_gpus",
        fmt::format("{} GPUs span nodes, but scale_up \"{}\" ends at the node; use {}, or \"switch\"", domain,
                    name_of(*cluster.scale_up), gpus));
  }
  if (cluster.scale_up == ScaleUp::Mesh && gpus > most_in_a_mesh) {
    problems.add("cluster.gpus_per_node",
                 fmt::format("a mesh joins at most {} GPUs, not {}; use fewer, or scale_up \"switch\"",
                             most_in_a_mesh, gpus));
  }
  if (cluster.installed_gpus && *cluster.installed_gpus % gpus != 0) {
    problems.add("cluster.installed_gpus",
                 fmt::format("{} is not a whole number of {}-GPU nodes; use {}", *cluster.installed_gpus,
                             gpus, (*cluster.installed_gpus / gpus + 1) * gpus));
  }
}

/// The job's nodes, and any that its list passes over.
int nodes_needed(const Cluster& cluster) {
  int nodes = job_nodes(cluster);
  if (const auto* listed = std::get_if<std::vector<int>>(&cluster.placement); listed && !listed->empty()) {
    nodes = std::max(nodes, *std::max_element(listed->begin(), listed->end()) + 1);
  }
  return nodes;
}

void check_size(const Cluster& cluster, double nodes) {
  // The last node may take the total a little past the limit.
  if ((nodes - 1) * *cluster.gpus_per_node >= limits::gpus || nodes * *cluster.nics_per_node > most_nics) {
    throw InputError(
        fmt::format("cluster: {} nodes of {} GPUs and {} NICs are above the limit of {} GPUs or {} NICs",
                    with_commas(nodes), *cluster.gpus_per_node, *cluster.nics_per_node,
                    with_commas(limits::gpus), with_commas(most_nics)));
  }
}

/// Builds the fabric once, which checks it and settles its sizes. What a file says goes before the usual
/// node.
void resolve_fabric(Cluster& cluster, const Cluster& given) {
  const int gpus = *cluster.gpus_per_node;
  const int nodes = given.installed_gpus ? *given.installed_gpus / gpus : nodes_needed(cluster);
  check_size(cluster, nodes);
  cluster.installed_gpus = nodes * gpus;
  const topology::Fabric fabric = topology::build_fabric(cluster.fabric, nodes_of(cluster));

  cluster.nics_per_node = given.nics_per_node.value_or(fabric.most_nics());
  if (!given.nic_bandwidth && fabric.stated_nic_rate) {
    cluster.nic_bandwidth = fabric.stated_nic_rate;
  }
  check_size(cluster, fabric.nodes());
  if (given.installed_gpus && fabric.nodes() != nodes) {
    throw InputError(
        fmt::format("cluster.installed_gpus: {} disagrees with the {} nodes of {} GPUs in {}; leave it out",
                    *given.installed_gpus, fabric.nodes(), gpus, *cluster.fabric.file));
  }
  cluster.installed_gpus = fabric.nodes() * gpus;
  if (fabric.nics.empty() && *cluster.installed_gpus > *cluster.domain_gpus) {
    throw InputError(fmt::format(
        "cluster.nics_per_node: with 0 NICs, nothing joins the {} nodes; use 1 or more", fabric.nodes()));
  }
}

void check_node_list(const Cluster& cluster, const std::vector<int>& listed, Problems& problems) {
  if (static_cast<int>(listed.size()) < job_nodes(cluster)) {
    problems.add("cluster.placement", fmt::format("it lists {} nodes, but {} GPUs need {}; list more",
                                                  listed.size(), cluster.gpus, job_nodes(cluster)));
  }
  std::set<int> seen;
  for (const int node : listed) {
    if (node >= installed_nodes(cluster)) {
      problems.add("cluster.placement", fmt::format("there is no node {}; the installed nodes are 0 to {}",
                                                    node, installed_nodes(cluster) - 1));
    } else if (!seen.insert(node).second) {
      problems.add("cluster.placement", fmt::format("node {} is listed twice; list each once", node));
    }
  }
}

void check_job(const Cluster& cluster, Problems& problems) {
  if (cluster.gpus > *cluster.installed_gpus) {
    const bool from_file = cluster.fabric.kind == topology::FabricKind::File;
    problems.add(
        "cluster.gpus",
        fmt::format("{} is more than the {} installed ({} nodes of {}); use fewer, or {}", cluster.gpus,
                    *cluster.installed_gpus, installed_nodes(cluster), *cluster.gpus_per_node,
                    from_file ? "a file with more nodes" : "raise cluster.installed_gpus"));
  }
  if (const auto* listed = std::get_if<std::vector<int>>(&cluster.placement)) {
    check_node_list(cluster, *listed, problems);
  }
  if (cluster.nodelist && cluster.placement != decltype(cluster.placement){Placement::Packed}) {
    problems.add("cluster.nodelist", "it and cluster.placement both choose the job's nodes; leave one out");
  }
}

}  // namespace

void describe(Keys& keys, Cluster& cluster) {
  constexpr Range gpu_count = between(1, limits::gpus);
  constexpr Range rate = at_least(1);
  keys.optional("name", cluster.name, "What results call it");
  keys.optional("description", cluster.description, "One line about it");
  keys.require("gpu", cluster.gpu, "The accelerator: a preset's name, a path or an object");
  keys.require("gpus", cluster.gpus, "The GPUs that the job uses; may be less than a node", gpu_count);
  keys.optional("installed_gpus", cluster.installed_gpus,
                "The GPUs of the whole machine, in whole nodes; if absent, just the job's nodes",
                between(1, limits::gpus + most_in_a_node));
  keys.optional("gpus_per_node", cluster.gpus_per_node, "As in the GPU's usual node if absent",
                between(1, most_in_a_node));
  keys.optional("nics_per_node", cluster.nics_per_node,
                "NICs on the scale-out fabric; if absent, as many per GPU as in the usual node",
                between(0, most_in_a_node));
  keys.optional("nic_bandwidth", cluster.nic_bandwidth, "Of one NIC, one way; the usual node's if absent",
                rate);
  keys.optional("scale_up", cluster.scale_up, "What joins a node's GPUs; the usual node's if absent");
  keys.optional("scale_up_bandwidth", cluster.scale_up_bandwidth,
                "A GPU's total over its scale-up links, one way; the usual node's if absent", rate);
  keys.optional("domain_gpus", cluster.domain_gpus,
                "GPUs that scale-up links join, such as 72 in an NVL72 rack; if absent, a node or the usual "
                "domain",
                gpu_count);
  keys.section("fabric", cluster.fabric, "The scale-out fabric");
  keys.add("placement", cluster.placement, Placement::Packed,
           "The job's nodes: the first ones, a shuffle by the seed, or a list of node numbers in rank order",
           between(0, limits::gpus - 1));
  keys.optional(
      "nodelist", cluster.nodelist,
      "Instead of placement, the job's nodes by name, as a Slurm hostlist such as \"srv[1101-1108]\"");
  keys.section("storage", cluster.storage, "Where checkpoints go");
  keys.optional("price_per_gpu_hour", cluster.price_per_gpu_hour, "US dollars; the GPU's own price if absent",
                between(0, 1e6));
  keys.section("facility", cluster.facility, "Power beyond the GPUs");
}

void resolve(Cluster& cluster, Problems& problems) {
  const Cluster given = cluster;
  const size_t known_problems = problems.count();
  fill_in_node(cluster);
  check_node(cluster, problems);
  // Whatever is wrong, later checks find every key filled in.
  cluster.installed_gpus = cluster.installed_gpus.value_or(job_nodes(cluster) * *cluster.gpus_per_node);
  if (problems.count() == known_problems) {
    problems.attempt([&] { resolve_fabric(cluster, given); });
  }
  if (problems.count() == known_problems) {
    check_job(cluster, problems);
  }
  if (cluster.fabric.sharp && cluster.fabric.technology != topology::Technology::InfiniBand) {
    problems.add("cluster.fabric.sharp",
                 "SHARP needs InfiniBand switches; set it to false, or change technology");
  }
}

int job_nodes(const Cluster& cluster) {
  return (cluster.gpus + *cluster.gpus_per_node - 1) / *cluster.gpus_per_node;
}

int installed_nodes(const Cluster& cluster) {
  return *cluster.installed_gpus / *cluster.gpus_per_node;
}

topology::Nodes nodes_of(const Cluster& cluster) {
  return {.count = installed_nodes(cluster),
          .gpus = *cluster.gpus_per_node,
          .nics = *cluster.nics_per_node,
          .nic_rate = *cluster.nic_bandwidth,
          .scale_up = *cluster.scale_up,
          .scale_up_rate = *cluster.scale_up_bandwidth,
          .pcie_rate = cluster.gpu.host_link,
          .domain_gpus = *cluster.domain_gpus};
}

}  // namespace lockstep::platforms
