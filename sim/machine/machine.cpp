#include "sim/machine/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/random.hpp"
#include "common/text.hpp"
#include "platforms/cluster_network.hpp"
#include "sim/collectives/protocol.hpp"
#include "sim/machine/placement.hpp"
#include "topology/routing/network_router.hpp"
#include "topology/routing/shared_router.hpp"

namespace lockstep::sim {
namespace {

/// A normal distribution reaches below zero. No GPU is drawn slower than this share of its speed.
constexpr double least_speed = 0.1;

/// Jitter belongs to the GPU, not to the rank, so that placements are compared on the same machine.
void draw_slowdowns(const platforms::Degraded& degraded, std::uint64_t seed, Machine& machine) {
  const std::vector<topology::GpuId>& gpus = machine.gpu_of_rank;
  for (size_t rank = 0; rank < gpus.size() && degraded.jitter > 0; ++rank) {
    const double speed = 1 + degraded.jitter * Random(seed, "jitter", gpus[rank]).normal();
    machine.jitter_of_rank.push_back(1 / std::max(speed, least_speed));
  }
  machine.slowdown_of_rank = machine.jitter_of_rank;
  machine.slowdown_of_rank.resize(gpus.size(), 1);
  for (const platforms::SlowGpu& slow : degraded.slow_gpus) {
    machine.slowdown_of_rank[slow.rank] *= slow.slowdown;
  }
}

void warn_of_unused_nics(const platforms::Degraded& degraded, Machine& machine) {
  std::vector<bool> in_job(installed_nodes(machine.cluster));
  for (const topology::GpuId gpu : machine.gpu_of_rank) {
    in_job[gpu / *machine.cluster.gpus_per_node] = true;
  }
  for (const platforms::SlowNic& slow : degraded.slow_nics) {
    if (!in_job[slow.node]) {
      machine.warnings.push_back(
          fmt::format("degraded.slow_nics names node {}, on which the job is not placed", slow.node));
    }
  }
}

void warn_of_host_link(Machine& machine) {
  const platforms::Cluster& cluster = machine.cluster;
  const topology::Nodes nodes = nodes_of(cluster);
  const Protocol protocol(cluster, tuning_for(machine.software, cluster.gpu));
  if (cluster.gpus > nodes.domain_gpus && protocol.host_link_limits_nics()) {
    machine.warnings.push_back(fmt::format(
        "cluster.nic_bandwidth gives a GPU {} of NICs, but its host link lets only {} through; lower "
        "it, or raise cluster.gpu.host_link",
        pretty(protocol.nic_rate_of_gpu()), pretty(protocol.host_feed())));
  }
  if (nodes.scale_up_rate < *cluster.scale_up_bandwidth) {
    machine.warnings.push_back(
        fmt::format("cluster.scale_up_bandwidth is {}, but over PCIe a GPU has only its host link of {}; "
                    "lower it, or raise cluster.gpu.host_link",
                    pretty(*cluster.scale_up_bandwidth), pretty(cluster.gpu.host_link)));
  }
}

}  // namespace

Machine build_machine(const platforms::Cluster& cluster, const platforms::Software& software,
                      const platforms::Degraded& degraded, std::uint64_t seed) {
  topology::Network network = platforms::build_network(cluster, degraded);
  Machine machine{.cluster = cluster, .software = software, .warnings = network.notes()};
  Allocation allocation = allocate(cluster, network, seed, machine.warnings);
  machine.gpu_of_rank = std::move(allocation.gpu_of_rank);
  machine.idle_gpus = allocation.idle_gpus;
  machine.oversubscribed_tier = network.oversubscribed_tier(cluster.fabric);
  machine.capital = capital_of(cluster, network);
  std::ranges::copy(machine.capital.warnings, std::back_inserter(machine.warnings));
  warn_of_host_link(machine);
  warn_of_unused_nics(degraded, machine);
  draw_slowdowns(degraded, seed, machine);
  machine.router = topology::make_router(std::move(network), cluster.fabric, seed, cluster.pxn);
  return machine;
}

Machine vacant(const std::shared_ptr<Machine>& whole) {
  return {.cluster = whole->cluster,
          .software = whole->software,
          .router = std::make_unique<topology::SharedRouter>(
              std::shared_ptr<topology::Router>(whole, whole->router.get())),
          .oversubscribed_tier = whole->oversubscribed_tier,
          .capital = whole->capital};
}

void move_in(Machine& machine, const platforms::Cluster& cluster, const platforms::Software& software,
             Allocation allocation, const platforms::Degraded& degraded, std::uint64_t seed) {
  machine.cluster = cluster;
  machine.software = software;
  machine.gpu_of_rank = std::move(allocation.gpu_of_rank);
  machine.idle_gpus = allocation.idle_gpus;
  draw_slowdowns(degraded, seed, machine);
}

}  // namespace lockstep::sim
