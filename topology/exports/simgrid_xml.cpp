// A platform for stock SimGrid, with a host for each GPU. SimGrid takes one shortest path and allows no
// parallel links, so the switches are pooled as for adaptive routing; that keeps a fat tree's bandwidth.
#include "topology/exports/writers.hpp"
#include "topology/routing/pools.hpp"

namespace lockstep::topology {
namespace {

using LinkVisitor = std::function<void(const std::string& a, const std::string& b, ByteRate, Seconds)>;

/// Latencies are shared out so that each path adds up to the router's.
void for_each_link(const Exported& exported, const Pools& pools, const LinkVisitor& visit) {
  const Network& network = exported.network;
  const auto visit_cable = [&](const Cable& cable, Seconds latency) {
    visit(xml_escaped(network.device_name(cable.a)), xml_escaped(network.device_name(cable.b)),
          cable.capacity(), latency);
  };
  for (const Pools::Bundle& bundle : pools.bundles) {
    visit(xml_escaped(pools.name(bundle.a, network)), xml_escaped(pools.name(bundle.b, network)),
          bundle.capacity, exported.latency.per_switch);
  }
  for (CableId id = network.nic_cable(0); id < static_cast<CableId>(network.cables().size()); ++id) {
    const Cable& cable = network.cables()[id];
    const Seconds path =
        network.role_of(id) == LinkRole::Nic ? exported.latency.through(1) : scale_up_latency;
    if (cable.alive()) {
      visit_cable(cable, network.kind_of(cable.b) == DeviceKind::Gpu ? path : path / 2);
    }
  }
  for (const Cable& attachment : nic_attachments(network)) {
    visit_cable(attachment, {});
  }
}

}  // namespace

void write_simgrid_xml(const Exported& exported, Lines& lines) {
  const Network& network = exported.network;
  const Pools pools = pool_switches(network);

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
  for_each_link(
      exported, pools, [&](const std::string& a, const std::string& b, ByteRate rate, Seconds latency) {
        lines.add(
            R"(    <link id="{} -- {}" bandwidth="{}Bps" latency="{:.9g}s" sharing_policy="SPLITDUPLEX"/>)",
            a, b, rate.value, latency.value);
      });
  for_each_link(exported, pools, [&](const std::string& a, const std::string& b, ByteRate, Seconds) {
    lines.add(R"(    <route src="{0}" dst="{1}"><link_ctn id="{0} -- {1}" direction="UP"/></route>)", a, b);
  });
  lines.add("  </zone>");
  lines.add("</platform>");
}

}  // namespace lockstep::topology
