#include "topology/network/fabric_spec.hpp"

#include "common/input/keys.hpp"
#include "common/limits.hpp"

namespace lockstep::topology {
namespace {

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

void describe(Keys& keys, FabricSpec& spec) {
  keys.add("kind", spec.kind, FabricKind::FatTree, "The family of the scale-out fabric");
  keys.optional(
      "file", spec.file,
      "For kind \"file\": a Slurm topology.conf, ibnetdiscover's output, or a JSON or GraphML graph");
  keys.add("switch_ports", spec.switch_ports, 64, "Ports of a switch, each at the NICs' rate", port_count);
  keys.optional("spine_ports", spec.spine_ports, "Ports of a switch above the leaves; switch_ports if absent",
                port_count);
  keys.optional("nodes_per_leaf", spec.nodes_per_leaf,
                "Nodes that have a NIC on one leaf switch; if absent, those that fill half of its ports",
                node_count);
  keys.optional("nodes_per_pod", spec.nodes_per_pod,
                "Nodes under one set of spines, or in a dragonfly's group; follows from the ports if absent",
                node_count);
  keys.add("oversubscription", spec.oversubscription, 1,
           "Bandwidth below the top tier of cables over the bandwidth in it; 1 is non-blocking", ratio);
  keys.optional("tier_oversubscription", spec.tier_oversubscription,
                "The same for each tier from the leaves up, such as [2, 1]; 1 for lower tiers if absent",
                ratio);
  keys.optional("dimensions", spec.dimensions,
                "Switches along the 2 or 3 axes of a torus; nearly a cube if absent", node_count);
  keys.add("routing", spec.routing, Routing::Adaptive,
           "Whether traffic spreads over all shortest paths, or each flow is hashed to one");
  keys.add("flows_per_pair", spec.flows_per_pair, 1,
           "Under ECMP, the flows (queue pairs) between two GPUs, each hashed on its own", between(1, 256));
  keys.add("technology", spec.technology, Technology::InfiniBand, "Sets the latencies");
  keys.optional("base_latency", spec.base_latency,
                "A small message's time outside switches; the technology's if absent", between(0, 1));
  keys.optional("switch_latency", spec.switch_latency,
                "What each switch on the way adds; the technology's if absent", between(0, 1));
  keys.add("sharp", spec.sharp, false, "The switches can sum an all-reduce (InfiniBand's SHARP)");
  keys.section("prices", spec.prices, "For the cost that `lockstep topology` estimates");
}

}  // namespace lockstep::topology
