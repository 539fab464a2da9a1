// A cluster: its GPUs, how they are joined into nodes and domains, the fabric, and the job's part of it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/errors.hpp"
#include "common/units.hpp"
#include "platforms/facility.hpp"
#include "platforms/gpu.hpp"
#include "platforms/price_list.hpp"
#include "platforms/storage.hpp"
#include "topology/network/fabric_spec.hpp"
#include "topology/network/scale_up.hpp"
#include "topology/network/sites.hpp"

namespace lockstep::topology {
struct Nodes;
}

namespace lockstep::platforms {

enum class Placement { Packed, Random };
constexpr auto names(Placement) {
  return std::array{"packed", "random"};
}

struct Cluster {
  std::optional<std::string> name;
  std::optional<std::string> description;
  Gpu gpu;
  /// Those that the job uses.
  int gpus = 0;

  // `resolve` fills in these seven.
  std::optional<int> installed_gpus;
  std::optional<int> gpus_per_node;
  std::optional<int> nics_per_node;
  std::optional<ByteRate> nic_bandwidth;
  std::optional<topology::ScaleUp> scale_up;
  std::optional<ByteRate> scale_up_bandwidth;
  std::optional<int> domain_gpus;

  topology::FabricSpec fabric;
  /// A rule, or the numbers of the job's nodes in rank order.
  std::variant<Placement, std::vector<int>> placement;
  std::optional<std::string> nodelist;

  Storage storage;
  std::optional<double> price_per_gpu_hour;
  Facility facility;
  bool pxn = true;
  std::optional<int> segment_gpus;
  /// Not a key: the job's ranks come in runs of these lengths that should each share a scale-up domain. The
  /// first that the machine has room for is kept whole.
  std::vector<int> whole_runs;
  std::optional<PriceList> prices;
  /// Not a key: the nodes that the job leaves free as spares in each domain that has several.
  int spare_nodes_per_domain = 0;
  std::optional<topology::Sites> sites;
  /// Not a key: by installed node, whether another job has it. Empty if none has.
  std::vector<bool> taken_nodes;
  /// Not a key: the job takes an equal share of each site. One of several jobs takes whatever nodes are free.
  bool spans_sites_evenly = true;
};

void describe(Keys& keys, Cluster& cluster);

/// Fills in what follows from the GPU's usual node and from the fabric, and checks that it can be built.
void resolve(Cluster& cluster, Problems& problems);

inline int site_count(const Cluster& cluster) {
  return cluster.sites ? cluster.sites->count : 1;
}

// The rest need a resolved cluster.

/// The fabrics of all sites.
topology::Fabric fabric_of(const Cluster& cluster);

/// Of runs of consecutive ranks, the lengths that a domain could hold but that full nodes might split.
std::vector<int> runs_at_risk(const Cluster& cluster, std::vector<int> runs);
/// How many of the machine's first `gpus` can be in runs of this length that each share a domain.
int room_for_runs(const Cluster& cluster, int gpus, int run);
/// Whether the user has named the job's nodes.
bool lists_nodes(const Cluster& cluster);
/// The GPUs that the job takes from each whole domain that it uses.
int segment_of(const Cluster& cluster);
/// A rank's node, counted among the job's own.
int node_of_rank(const Cluster& cluster, int rank);
/// The nodes on which the job has at least one GPU.
int job_nodes(const Cluster& cluster);
/// Of each whole domain that the job uses: the nodes that it has, and those that it leaves.
int job_nodes_per_domain(const Cluster& cluster);
int free_nodes_per_domain(const Cluster& cluster);
int installed_nodes(const Cluster& cluster);
topology::Nodes nodes_of(const Cluster& cluster);

}  // namespace lockstep::platforms
