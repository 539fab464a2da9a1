#include "platforms/cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "common/input/keys.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"
#include "topology/families/copies.hpp"
#include "topology/families/families.hpp"
#include "topology/imports/formats.hpp"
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
  if (cluster.scale_up == ScaleUp::Pcie) {
    return usual.scale_up == ScaleUp::Pcie ? std::min(usual.scale_up_bandwidth, cluster.gpu.host_link)
                                           : cluster.gpu.host_link;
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
  if (cluster.segment_gpus > domain) {
    problems.add(
        "cluster.segment_gpus",
        fmt::format("{} is more than the {} GPUs of a domain; lower it, or raise cluster.domain_gpus",
                    *cluster.segment_gpus, domain));
  }
  if (cluster.installed_gpus && *cluster.installed_gpus % gpus != 0) {
    problems.add("cluster.installed_gpus",
                 fmt::format("{} is not a whole number of {}-GPU nodes; use {}", *cluster.installed_gpus,
                             gpus, (*cluster.installed_gpus / gpus + 1) * gpus));
  }
}

/// Of a domain, without its spares. At least one node is left.
int usable_gpus(const Cluster& cluster) {
  const int nodes = *cluster.domain_gpus / *cluster.gpus_per_node;
  const int spares = std::clamp(nodes - 1, 0, cluster.spare_nodes_per_domain);
  return *cluster.domain_gpus - spares * *cluster.gpus_per_node;
}

/// The job's nodes, and any that its list or its segments pass over. The machine's size is still open.
int nodes_needed(Cluster cluster) {
  cluster.installed_gpus.reset();
  const int sites = site_count(cluster);
  cluster.gpus = (cluster.gpus + sites - 1) / sites;
  cluster.spans_sites_evenly = false;
  const int segment = segment_of(cluster);
  const int domain_nodes = *cluster.domain_gpus / *cluster.gpus_per_node;
  const bool leaves_gaps = segment < *cluster.domain_gpus && cluster.gpus > segment;
  std::int64_t nodes =
      leaves_gaps ? (cluster.gpus + segment - 1) / segment * std::int64_t{domain_nodes} : job_nodes(cluster);
  if (const auto* listed = std::get_if<std::vector<int>>(&cluster.placement); listed && !listed->empty()) {
    nodes = std::max(job_nodes(cluster), *std::max_element(listed->begin(), listed->end()) / sites + 1);
  }
  return static_cast<int>(std::min<std::int64_t>(nodes * sites, std::numeric_limits<int>::max()));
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

/// Fills in the sizes that `spec` leaves open.
topology::Fabric build_sites(const Cluster& cluster, topology::FabricSpec& spec) {
  topology::Nodes nodes = nodes_of(cluster);
  nodes.count /= site_count(cluster);
  topology::Fabric site = topology::build_fabric(spec, nodes);
  return site_count(cluster) > 1 ? in_sites(site, *cluster.sites) : std::move(site);
}

void check_sites(const Cluster& cluster, Problems& problems) {
  check(*cluster.sites, problems);
  const int unit = site_count(cluster) * *cluster.gpus_per_node;
  const auto check_share = [&](const char* key, int gpus) {
    if (site_count(cluster) > 1 && gpus % unit != 0) {
      problems.add(key,
                   fmt::format("{} GPUs do not give each of {} sites the same number of {}-GPU nodes; use {}",
                               gpus, site_count(cluster), *cluster.gpus_per_node, (gpus / unit + 1) * unit));
    }
  };
  check_share(cluster.installed_gpus ? "cluster.installed_gpus" : "cluster.gpus",
              cluster.installed_gpus.value_or(lists_nodes(cluster) ? 0 : cluster.gpus));
  if (site_count(cluster) > 1 && *cluster.nics_per_node == 0) {
    problems.add("cluster.nics_per_node", "with 0 NICs, nothing joins the sites; use 1 or more");
  }
}

/// Builds the fabric once, which checks it and settles its sizes. What a file says goes before the usual
/// node.
void resolve_fabric(Cluster& cluster, const Cluster& given) {
  const int gpus = *cluster.gpus_per_node;
  const int nodes = given.installed_gpus ? *given.installed_gpus / gpus : nodes_needed(cluster);
  check_size(cluster, nodes);
  cluster.installed_gpus = nodes * gpus;
  const topology::Fabric fabric = build_sites(cluster, cluster.fabric);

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
  keys.optional("name", cluster.name, "The cluster's name in results");
  keys.optional("description", cluster.description, "One line about the cluster, for people");
  keys.require("gpu", cluster.gpu, "The accelerator: a preset's name, a path or an object");
  keys.require("gpus", cluster.gpus,
               "How many GPUs the job uses (its world size). It may be less than a node", gpu_count);
  keys.optional(
      "installed_gpus", cluster.installed_gpus,
      "How many GPUs the whole machine has, in whole nodes. By default it is just large enough for the job",
      between(1, limits::gpus + most_in_a_node));
  keys.optional("gpus_per_node", cluster.gpus_per_node,
                "How many GPUs a node has. By default it is the GPU's usual node",
                between(1, most_in_a_node));
  keys.optional("nics_per_node", cluster.nics_per_node,
                "How many NICs a node has on the scale-out fabric (those in NCCL_IB_HCA). By default it has "
                "as many for each GPU as the usual node",
                between(0, most_in_a_node));
  keys.optional("nic_bandwidth", cluster.nic_bandwidth,
                "The line rate of one NIC, one way. By default it is that of the usual node", rate);
  keys.optional("scale_up", cluster.scale_up,
                "What joins the GPUs of a node. By default it is as in the usual node");
  keys.optional(
      "scale_up_bandwidth", cluster.scale_up_bandwidth,
      "A GPU's total bandwidth over its scale-up links, one way. By default it is that of the usual node",
      rate);
  keys.optional("domain_gpus", cluster.domain_gpus,
                "How many GPUs the scale-up links join, such as 72 in an NVL72 rack. By default it is the "
                "GPU's usual domain, or else one node",
                gpu_count);
  keys.section("fabric", cluster.fabric, "The scale-out fabric");
  keys.optional(
      "sites", cluster.sites,
      "Divides the machine among several sites, which long links join. By default it is all in one");
  keys.add("pxn", cluster.pxn, true,
           "Traffic between rails first crosses NVLink to the receiver's rail (false is NCCL_PXN_DISABLE=1)");
  keys.add("placement", cluster.placement, Placement::Packed,
           "Which nodes the job gets: the first ones, a shuffle by the seed, or a list of node numbers in "
           "rank order",
           between(0, limits::gpus - 1));
  keys.optional("nodelist", cluster.nodelist,
                "The job's nodes by name, as a Slurm hostlist such as \"srv[1101-1108]\". It takes the place "
                "of placement");
  keys.optional("segment_gpus", cluster.segment_gpus,
                "How many GPUs the job takes from each NVLink domain (Slurm's --segment, which counts "
                "nodes). By default it takes the most that keep its tensor-parallel and expert groups whole",
                gpu_count);
  keys.section("storage", cluster.storage, "Where checkpoints go");
  keys.optional("price_per_gpu_hour", cluster.price_per_gpu_hour,
                "What a GPU costs for an hour, in US dollars. By default it is the GPU's own price",
                between(0, 1e6));
  keys.section("facility", cluster.facility, "The power that the site draws beside its GPUs");
  keys.optional("prices", cluster.prices,
                "What the machine's parts cost to buy, in US dollars: a preset's name, a path or an object. "
                "Whatever it leaves out is as in the preset `2026-10`");
}

void resolve(Cluster& cluster, Problems& problems) {
  const Cluster given = cluster;
  const size_t known_problems = problems.count();
  if (const std::optional<topology::NodeMatrix> node = topology::node_in_file(cluster.fabric)) {
    cluster.gpus_per_node = cluster.gpus_per_node.value_or(node->gpus);
    cluster.nics_per_node = cluster.nics_per_node.value_or(std::max(1, node->nics));
    cluster.scale_up = cluster.scale_up.value_or(node->scale_up);
  }
  fill_in_node(cluster);
  check_node(cluster, problems);
  if (cluster.sites) {
    check_sites(cluster, problems);
  }
  if (cluster.prices) {
    check(*cluster.prices, problems);
  }
  cluster.whole_runs = runs_at_risk(cluster, cluster.whole_runs);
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

topology::Fabric fabric_of(const Cluster& cluster) {
  topology::FabricSpec spec = cluster.fabric;
  return build_sites(cluster, spec);
}

std::vector<int> runs_at_risk(const Cluster& cluster, std::vector<int> runs) {
  std::erase_if(runs,
                [&](int run) { return run > usable_gpus(cluster) || *cluster.gpus_per_node % run == 0; });
  return runs;
}

int room_for_runs(const Cluster& cluster, int gpus, int run) {
  const int domain = *cluster.domain_gpus;
  const int usable = usable_gpus(cluster);
  return gpus / domain * (usable / run * run) + std::min(usable, gpus % domain) / run * run;
}

bool lists_nodes(const Cluster& cluster) {
  return cluster.nodelist || !std::holds_alternative<Placement>(cluster.placement);
}

int segment_of(const Cluster& cluster) {
  const int domain = *cluster.domain_gpus;
  if (cluster.segment_gpus || lists_nodes(cluster)) {
    return cluster.segment_gpus.value_or(domain);
  }
  for (const int run : cluster.whole_runs) {
    if (!cluster.installed_gpus || room_for_runs(cluster, *cluster.installed_gpus, run) >= cluster.gpus) {
      return room_for_runs(cluster, domain, run);
    }
  }
  return usable_gpus(cluster);
}

int node_of_rank(const Cluster& cluster, int rank) {
  const int segment = segment_of(cluster);
  const int node_gpus = *cluster.gpus_per_node;
  const auto node_in_site = [&](int index) {
    return index / segment * ((segment + node_gpus - 1) / node_gpus) + index % segment / node_gpus;
  };
  if (site_count(cluster) == 1 || !cluster.spans_sites_evenly || lists_nodes(cluster)) {
    return node_in_site(rank);
  }
  // Each site's share begins on a node of its own.
  const int share = std::max(1, (cluster.gpus + site_count(cluster) - 1) / site_count(cluster));
  return rank / share * (node_in_site(share - 1) + 1) + node_in_site(rank % share);
}

int job_nodes(const Cluster& cluster) {
  return node_of_rank(cluster, cluster.gpus - 1) + 1;
}

int job_nodes_per_domain(const Cluster& cluster) {
  return node_of_rank(cluster, std::min(cluster.gpus, segment_of(cluster)) - 1) + 1;
}

int free_nodes_per_domain(const Cluster& cluster) {
  return *cluster.domain_gpus / *cluster.gpus_per_node - job_nodes_per_domain(cluster);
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
          .scale_up_rate = cluster.scale_up == ScaleUp::Pcie
                               ? std::min(*cluster.scale_up_bandwidth, cluster.gpu.host_link)
                               : *cluster.scale_up_bandwidth,
          .pcie_rate = cluster.gpu.host_link,
          .domain_gpus = *cluster.domain_gpus};
}

}  // namespace lockstep::platforms
