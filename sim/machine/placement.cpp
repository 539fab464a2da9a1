#include "sim/machine/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <unordered_map>

#include "common/random.hpp"
#include "common/text.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::sim {
namespace {

/// Consecutive GPUs of one domain that the job may take, and that placement moves as one.
struct Piece {
  topology::GpuId first = 0;
  int gpus = 0;
  /// The GPUs of its domain that are in no piece.
  int passed_over = 0;
};

int gpus_in(const std::vector<Piece>& pieces) {
  return std::accumulate(pieces.begin(), pieces.end(), 0,
                         [](int sum, const Piece& piece) { return sum + piece.gpus; });
}

/// As many whole runs of ranks as each domain holds, in the smallest pieces that split no run and no node.
std::vector<Piece> pieces_for_runs(const topology::Network& network, int run, int spare_nodes) {
  const int node_gpus = network.nodes().gpus;
  const int smallest = std::lcm(run, node_gpus);
  std::vector<Piece> pieces;
  for (int domain = 0; domain < network.domains(); ++domain) {
    const int usable = std::min(network.gpus_in(domain),
                                std::max(node_gpus, network.nodes().domain_gpus - spare_nodes * node_gpus));
    const int taken = usable / run * run;
    const int size = taken % smallest == 0 ? smallest : taken;
    for (int offset = 0; offset < taken; offset += size) {
      pieces.push_back(
          {network.first_node(domain) * node_gpus + offset, size, network.gpus_in(domain) - taken});
    }
  }
  return pieces;
}

/// A segment from each domain that is large enough. A site's last may be smaller, as the job's last may.
std::vector<Piece> segments(const topology::Network& network, int segment) {
  std::vector<Piece> pieces;
  for (int domain = 0; domain < network.domains(); ++domain) {
    const int gpus = network.gpus_in(domain);
    if (gpus >= segment || network.first_node(domain + 1) % network.nodes_in_site() == 0) {
      pieces.push_back({network.first_node(domain) * network.nodes().gpus, std::min(gpus, segment),
                        std::max(0, gpus - segment)});
    }
  }
  return pieces;
}

bool is_taken(const Piece& piece, const platforms::Cluster& cluster) {
  for (int gpu = piece.first; gpu < piece.first + piece.gpus && !cluster.taken_nodes.empty(); ++gpu) {
    if (cluster.taken_nodes[gpu / *cluster.gpus_per_node]) {
      return true;
    }
  }
  return false;
}

/// Ranks fill an equal share of one site after another.
std::vector<Piece> site_by_site(std::vector<Piece> pieces, const platforms::Cluster& cluster,
                                const topology::Network& network) {
  if (network.sites() == 1 || !cluster.spans_sites_evenly) {
    return pieces;
  }
  std::ranges::stable_sort(pieces, {}, [&](const Piece& piece) { return network.site_of(piece.first); });
  const int share = (cluster.gpus + network.sites() - 1) / network.sites();
  std::vector<int> left(network.sites(), share);
  for (Piece& piece : pieces) {
    piece.gpus = std::min(piece.gpus, left[network.site_of(piece.first)]);
    left[network.site_of(piece.first)] -= piece.gpus;
  }
  std::erase_if(pieces, [](const Piece& piece) { return piece.gpus == 0; });
  return pieces;
}

std::vector<Piece> pieces_by_rule(const platforms::Cluster& cluster, const topology::Network& network,
                                  std::uint64_t seed) {
  const auto in_order = [&](std::vector<Piece> pieces) {
    if (std::get<platforms::Placement>(cluster.placement) == platforms::Placement::Random) {
      Random(seed, "placement").shuffle(pieces);
    }
    std::erase_if(pieces, [&](const Piece& piece) { return is_taken(piece, cluster); });
    return pieces;
  };
  if (const std::optional<int> segment = cluster.segment_gpus) {
    std::vector<Piece> pieces = in_order(segments(network, *segment));
    std::stable_partition(pieces.begin(), pieces.end(),
                          [&](const Piece& piece) { return piece.gpus == segment; });
    return site_by_site(pieces, cluster, network);
  }
  const auto for_runs = [&](int run) {
    return site_by_site(in_order(pieces_for_runs(network, run, cluster.spare_nodes_per_domain)), cluster,
                        network);
  };
  for (const int run : cluster.whole_runs) {
    if (std::vector<Piece> pieces = for_runs(run); gpus_in(pieces) >= cluster.gpus) {
      return pieces;
    }
  }
  return for_runs(1);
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

std::vector<int> listed_nodes(const platforms::Cluster& cluster, const topology::Network& network) {
  try {
    return cluster.nodelist ? nodes_by_name(cluster, network) : std::get<std::vector<int>>(cluster.placement);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cluster.nodelist: {}", error.what()));
  }
}

/// The nodes in the order of the list, until their domain has given a segment.
std::vector<Piece> pieces_as_listed(const platforms::Cluster& cluster, const topology::Network& network,
                                    Warnings& warnings) {
  const std::vector<int> nodes = listed_nodes(cluster, network);
  if (std::ssize(nodes) > job_nodes(cluster) && !cluster.segment_gpus) {
    warnings.push_back(fmt::format("the job uses only the first {} of the {} nodes listed",
                                   job_nodes(cluster), nodes.size()));
  }
  const int segment = segment_of(cluster);
  std::vector<int> taken(network.domains());
  std::vector<Piece> pieces;
  for (const int node : nodes) {
    const topology::GpuId first = node * network.nodes().gpus;
    const int domain = network.domain_of(first);
    if (const int gpus = std::min(network.nodes().gpus, segment - taken[domain]); gpus > 0) {
      pieces.push_back({first, gpus, std::max(0, network.gpus_in(domain) - segment)});
      taken[domain] += gpus;
    }
  }
  return pieces;
}

}  // namespace

Allocation allocate(const platforms::Cluster& cluster, const topology::Network& network, std::uint64_t seed,
                    Warnings& warnings) {
  const std::vector<Piece> pieces = lists_nodes(cluster) ? pieces_as_listed(cluster, network, warnings)
                                                         : pieces_by_rule(cluster, network, seed);
  if (gpus_in(pieces) < cluster.gpus && !cluster.segment_gpus && network.sites() > 1) {
    throw InputError(fmt::format(
        "the job takes an equal share of each of the {} sites, and so gets only {} of its {} GPUs; leave "
        "more nodes free for it in each site",
        network.sites(), with_commas(gpus_in(pieces)), with_commas(cluster.gpus)));
  }
  if (gpus_in(pieces) < cluster.gpus) {
    throw InputError(
        fmt::format("cluster.segment_gpus: with {} GPUs from each domain that has so many, the job gets {} "
                    "of the {} that it needs; change it, or give the job more domains",
                    segment_of(cluster), with_commas(gpus_in(pieces)), with_commas(cluster.gpus)));
  }
  Allocation allocation;
  std::vector<bool> is_used(network.domains());
  for (auto piece = pieces.begin(); std::ssize(allocation.gpu_of_rank) < cluster.gpus; ++piece) {
    for (int offset = 0; offset < piece->gpus && std::ssize(allocation.gpu_of_rank) < cluster.gpus;
         ++offset) {
      allocation.gpu_of_rank.push_back(piece->first + offset);
    }
    const int domain = network.domain_of(piece->first);
    allocation.idle_gpus += is_used[domain] ? 0 : piece->passed_over;
    is_used[domain] = true;
  }
  return allocation;
}

}  // namespace lockstep::sim
