#include "topology/network/fabric_spec.hpp"

#include "common/input/keys.hpp"
#include "common/limits.hpp"

namespace lockstep::topology {
namespace {

constexpr Range background_range = between(0, 0.99);

constexpr Range port_count = between(4, 65536);
constexpr Range node_count = between(1, limits::gpus);
constexpr Range ratio = between(1, 1e4);
constexpr Range price = between(0, 1e9);

}  // namespace

void describe(Keys& keys, Prices& prices) {
  // Round estimates for 400 Gb/s parts, not quotations.
  keys.add("switch_port", prices.switch_port, 700, "US dollars for each switch port in use", price);
  keys.add("cable", prices.cable, 400, "US dollars for a cable with its two transceivers", price);
  keys.add("nic", prices.nic, 1500, "US dollars for a NIC", price);
}

namespace {

void describe_shape(Keys& keys, FabricSpec& spec) {
  keys.add("kind", spec.kind, FabricKind::FatTree, "The family of the scale-out fabric");
  keys.optional("file", spec.file,
                "For the kind \"file\": Slurm's topology, the output of ibnetdiscover, iblinkinfo or "
                "nvidia-smi topo -m, or a JSON or GraphML graph");
  keys.add("planes", spec.planes, 1,
           "How many separate copies of the fabric there are. Each NIC has a port on each, with an equal "
           "share of its bandwidth",
           between(1, 16));
  keys.add("switch_ports", spec.switch_ports, 64, "How many ports a switch has, each as fast as a NIC's port",
           port_count);
  keys.optional("spine_ports", spec.spine_ports,
                "How many ports a switch above the leaves has. By default it has switch_ports", port_count);
  keys.optional("nodes_per_leaf", spec.nodes_per_leaf,
                "How many nodes have a NIC on one leaf switch. By default they fill half of its ports",
                node_count);
  keys.optional("nodes_per_pod", spec.nodes_per_pod,
                "How many nodes share one set of spines, or one group of a dragonfly. By default this "
                "follows from the ports",
                node_count);
  keys.add("oversubscription", spec.oversubscription, 1,
           "How many times less bandwidth the top tier of cables has than the tier below it. 1 is "
           "non-blocking. The summary names that tier",
           ratio);
  keys.optional("tier_oversubscription", spec.tier_oversubscription,
                "The oversubscription of each tier from the leaves up, such as [2, 1]. By default only the "
                "top tier is thinned",
                ratio);
  keys.optional(
      "dimensions", spec.dimensions,
      "How many switches lie along each of the 2 or 3 axes of a torus. By default it is nearly a cube",
      node_count);
}

void describe_traffic(Keys& keys, FabricSpec& spec) {
  // It gives the packet-level simulations of analysis/measured/contention.csv their slowdowns.
  constexpr double usual_spreading_efficiency = 0.9;
  keys.add("routing", spec.routing, Routing::Adaptive,
           "How traffic chooses among paths: adaptive spreads it by their load, ecmp hashes each flow to "
           "one, spray spreads it evenly whatever their load, and non-minimal also detours through other "
           "groups of a dragonfly");
  keys.add("flows_per_pair", spec.flows_per_pair, 1,
           "Under ECMP, how many separately hashed flows two GPUs use (NCCL_IB_QPS_PER_CONNECTION)",
           between(1, 256));
  keys.add("spreading_efficiency", spec.spreading_efficiency, usual_spreading_efficiency,
           "Where traffic is spread over parallel cables, the share of its rate that each cable after the "
           "first adds",
           between(0.01, 1));
  keys.add("flow_control", spec.flow_control, FlowControl::EndToEnd,
           "With end-to-end, congestion slows only the flows that cause it. With pfc, lossless switches "
           "pause whole links, which slows other flows too");
  keys.add("background", spec.background, 0.0,
           "The share of each link that the steady traffic of other jobs takes: one number for all tiers "
           "between switches, or an object with a number for each tier",
           background_range);
  keys.add("technology", spec.technology, Technology::InfiniBand,
           "The kind of switches and NICs, which sets the default latencies");
  keys.optional(
      "base_latency", spec.base_latency,
      "The time that a small message spends outside switches. By default it follows from the technology",
      between(0, 1));
  keys.optional("switch_latency", spec.switch_latency,
                "The time that each switch on the way adds. By default it follows from the technology",
                between(0, 1));
  keys.add("sharp", spec.sharp, false,
           "The switches can sum and multicast for collectives (InfiniBand's SHARP, NCCL_COLLNET_ENABLE)");
}

}  // namespace

void describe(Keys& keys, Background& background) {
  keys.add("nic", background.nic, 0, "Of the links between NICs and leaves", background_range);
  keys.add("leaf_spine", background.leaf_spine, 0, "Of the links between leaves and spines",
           background_range);
  keys.add("spine_core", background.spine_core, 0, "Of all links above the spines", background_range);
  keys.add("lateral", background.lateral, 0,
           "Of the links between switches of one level, as in a torus or between a dragonfly's groups",
           background_range);
  keys.add("sites", background.sites, 0, "Of the links between sites", background_range);
}

Background background_of(const FabricSpec& spec) {
  const double* everywhere = std::get_if<double>(&spec.background);
  return everywhere != nullptr
             ? Background{.leaf_spine = *everywhere, .spine_core = *everywhere, .lateral = *everywhere}
             : std::get<Background>(spec.background);
}

void describe(Keys& keys, FabricSpec& spec) {
  describe_shape(keys, spec);
  describe_traffic(keys, spec);
  keys.section("prices", spec.prices,
               "Prices for every rate and tier. If you change any of them, all three take the place of those "
               "in `cluster.prices`");
}

}  // namespace lockstep::topology
