#include "sim/machine/placement.hpp"

#include <fmt/core.h>

#include <numeric>
#include <string>
#include <unordered_map>

#include "common/random.hpp"
#include "common/text.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::sim {
namespace {

std::vector<int> nodes_by_rule(platforms::Placement rule, const platforms::Cluster& cluster,
                               std::uint64_t seed) {
  std::vector<int> nodes(installed_nodes(cluster));
  std::iota(nodes.begin(), nodes.end(), 0);
  if (rule == platforms::Placement::Random) {
    Random(seed, "placement").shuffle(nodes);
  }
  nodes.resize(job_nodes(cluster));
  return nodes;
}

std::vector<int> nodes_by_name(const platforms::Cluster& cluster, const topology::Network& network) {
  std::vector<std::string> known;
  std::unordered_map<std::string, int> node_by_name;
  for (int node = 0; node < network.nodes().count; ++node) {
    known.push_back(network.node_name(node));
    node_by_name.emplace(lower_case(known.back()), node);
  }
  std::vector<int> nodes;
  std::vector<bool> taken(known.size());
  for (const std::string& name : topology::expand_hostlist(*cluster.nodelist)) {
    const auto found = node_by_name.find(lower_case(name));
    if (found == node_by_name.end()) {
      throw InputError(fmt::format("{} is not among the {} installed nodes; {}", quote(name), known.size(),
                                   suggest(name, known)));
    }
    if (taken[found->second]) {
      throw InputError(fmt::format("{} is listed twice; list each node once", quote(name)));
    }
    taken[found->second] = true;
    nodes.push_back(found->second);
  }
  if (static_cast<int>(nodes.size()) < job_nodes(cluster)) {
    throw InputError(fmt::format("it lists {} nodes, but {} GPUs need {}; list more", nodes.size(),
                                 cluster.gpus, job_nodes(cluster)));
  }
  return nodes;
}

std::vector<int> choose_nodes(const platforms::Cluster& cluster, const topology::Network& network,
                              std::uint64_t seed) {
  if (cluster.nodelist) {
    try {
      return nodes_by_name(cluster, network);
    } catch (const InputError& error) {
      throw InputError(fmt::format("cluster.nodelist: {}", error.what()));
    }
  }
  if (const auto* rule = std::get_if<platforms::Placement>(&cluster.placement)) {
    return nodes_by_rule(*rule, cluster, seed);
  }
  return std::get<std::vector<int>>(cluster.placement);
}

}  // namespace

std::vector<topology::GpuId> place_ranks(const platforms::Cluster& cluster, const topology::Network& network,
                                         std::uint64_t seed, Warnings& warnings) {
  const std::vector<int> nodes = choose_nodes(cluster, network, seed);
  if (static_cast<int>(nodes.size()) > job_nodes(cluster)) {
    warnings.push_back(fmt::format("the job uses only the first {} of the {} nodes listed",
                                   job_nodes(cluster), nodes.size()));
  }
  const int node_gpus = *cluster.gpus_per_node;
  std::vector<topology::GpuId> gpus(cluster.gpus);
  for (int rank = 0; rank < cluster.gpus; ++rank) {
    gpus[rank] = nodes[rank / node_gpus] * node_gpus + rank % node_gpus;
  }
  return gpus;
}

}  // namespace lockstep::sim
