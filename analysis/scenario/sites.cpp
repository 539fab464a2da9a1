#include "analysis/scenario/sites.hpp"

#include <fmt/core.h>

#include <set>

#include "platforms/cluster_network.hpp"

namespace lockstep::analysis {

void check_sites_train_apart(const Scenario& scenario, Problems& problems) {
  const platforms::Cluster& cluster = scenario.cluster;
  const int sites = scenario.plan.islands();
  // A rule, even the random one, fills an equal share of one site after another.
  if (sites == 1 || !lists_nodes(cluster)) {
    return;
  }
  const topology::Network network = build_network(cluster, {});
  Warnings given_later;
  const std::vector<topology::GpuId> gpus =
      sim::allocate(cluster, network, scenario.seed, given_later).gpu_of_rank;
  const int share = cluster.gpus / sites;
  std::set<int> filled;
  for (int rank = 0; rank < cluster.gpus; ++rank) {
    const int site = network.site_of(gpus[rank]);
    const bool is_first = rank % share == 0;
    if (is_first ? !filled.insert(site).second : site != network.site_of(gpus[rank - 1])) {
      problems.add(
          "plan.sync_every",
          fmt::format("each of the {} sites must hold {} consecutive ranks, which train apart from "
                      "the rest, but {} puts rank {} in site {}; list an equal share of one site "
                      "after another",
                      sites, share, cluster.nodelist ? "the nodelist" : "the placement", rank, site));
      return;
    }
  }
}

}  // namespace lockstep::analysis
