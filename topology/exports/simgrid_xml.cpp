// A platform for stock SimGrid, with a host for each GPU. SimGrid takes one shortest path and allows no
// parallel links, so the switches are pooled as for adaptive routing; that keeps a fat tree's bandwidth.
#include "topology/exports/writers.hpp"
#include "topology/routing/pools.hpp"

namespace lockstep::topology {
namespace {

/// SimGrid's shortest path is that of the fewest links. This one never limits, and only lengthens the way
/// from a GPU to its NIC, so that two GPUs which share a NIC do not talk through it.
constexpr const char* host_bus = "host bus";

struct Hop {
  /// Escaped.
  std::string a;
  std::string b;
  ByteRate rate;
  Seconds latency;
  bool inside_host = false;
};

/// Latencies are shared out so that each path adds up to the router's.
void for_each_hop(const Exported& exported, const Pools& pools, const std::vector<Cable>& attachments,
                  const std::function<void(const Hop&)>& visit) {
  const Network& network = exported.network;
  const auto name = [&](DeviceId device) { return xml_escaped(network.device_name(device)); };
  for (const Pools::Bundle& bundle : pools.bundles) {
    visit({xml_escaped(pools.name(bundle.a, network)), xml_escaped(pools.name(bundle.b, network)),
           bundle.capacity, exported.latency.per_switch});
  }
  for (CableId id = network.nic_cable(0); id < static_cast<CableId>(network.cables().size()); ++id) {
    const Cable& cable = network.cables()[id];
    const Seconds path =
        network.role_of(id) == LinkRole::Nic ? exported.latency.through(1) : scale_up_latency;
    if (cable.alive()) {
      const bool whole_path = network.kind_of(cable.b) == DeviceKind::Gpu;
      visit({name(cable.a), name(cable.b), cable.capacity(), whole_path ? path : path / 2});
    }
  }
  for (const Cable& attachment : attachments) {
    visit({name(attachment.a), name(attachment.b), attachment.rate, {}, true});
  }
}

void write_links(const Exported& exported, const Pools& pools, const std::vector<Cable>& attachments,
                 Lines& lines) {
  lines.add(R"(    <link id="{}" bandwidth="1e18Bps" latency="0s" sharing_policy="FATPIPE"/>)", host_bus);
  for_each_hop(exported, pools, attachments, [&](const Hop& hop) {
    lines.add(R"(    <link id="{} -- {}" bandwidth="{}Bps" latency="{:.9g}s" sharing_policy="SPLITDUPLEX"/>)",
              hop.a, hop.b, hop.rate.value, hop.latency.value);
  });
  const std::string over_bus = fmt::format(R"(<link_ctn id="{}"/>)", host_bus);
  for_each_hop(exported, pools, attachments, [&](const Hop& hop) {
    lines.add(R"(    <route src="{0}" dst="{1}">{2}<link_ctn id="{0} -- {1}" direction="UP"/></route>)",
              hop.a, hop.b, hop.inside_host ? over_bus : "");
  });
}

}  // namespace

void write_simgrid_xml(const Exported& exported, Lines& lines) {
  const Network& network = exported.network;
  const Pools pools = pool_switches(network);
  const std::vector<Cable> attachments = nic_attachments(network);
  const size_t hops =
      pools.bundles.size() + network.cables().size() - network.fabric_cables().size() + attachments.size();
  lines.expect(network.devices() + 2 * hops);

  lines.add(R"(<?xml version="1.0"?>)");
  lines.add(R"(<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">)");
  lines.add(R"(<platform version="4.1">)");
  lines.add("  <!-- RDMA fabrics do not behave as TCP does, which is what SimGrid models by default. -->");
  lines.add("  <config>");
  lines.add(R"(    <prop id="network/model" value="CM02"/>)");
  lines.add(R"(    <prop id="network/crosstraffic" value="0"/>)");
  lines.add(R"(    <prop id="network/TCP-gamma" value="0"/>)");
  lines.add("  </config>");
  lines.add(R"(  <zone id="cluster" routing="DijkstraCache">)");
  for (DeviceId device = network.nic_device(0); device < network.devices(); ++device) {
    const std::string name = xml_escaped(network.device_name(device));
    if (network.kind_of(device) == DeviceKind::Gpu) {
      lines.add(R"(    <host id="{}" speed="{:.0f}f"/>)", name, exported.gpu_flops);
    } else {
      lines.add(R"(    <router id="{}"/>)", name);
    }
  }
  for (int pool = 0; pool < static_cast<int>(pools.members.size()); ++pool) {
    lines.add(R"(    <router id="{}"/>)", xml_escaped(pools.name(pool, network)));
  }
  write_links(exported, pools, attachments, lines);
  lines.add("  </zone>");
  lines.add("</platform>");
}

}  // namespace lockstep::topology
