// GraphML, with a vertex for each device and an edge for each live cable. It reads back as a fabric's file.
#include "common/names.hpp"
#include "topology/exports/writers.hpp"

namespace lockstep::topology {
namespace {

std::string data(const char* key, const std::string& value) {
  return fmt::format(R"(<data key="{}">{}</data>)", key, xml_escaped(value));
}

std::string place_of(const Network& network, DeviceId device) {
  switch (network.kind_of(device)) {
    case DeviceKind::Switch:
      return data("level", std::to_string(network.switches()[device].level));
    case DeviceKind::Nic:
      return data("node", network.node_name(network.node_of_nic(device - network.nic_device(0))));
    case DeviceKind::Gpu:
      return data("node", network.node_name((device - network.gpu_device(0)) / network.nodes().gpus));
    case DeviceKind::ScaleUpSwitch:
      break;
  }
  return "";
}

}  // namespace

void write_graphml(const Exported& exported, Lines& lines) {
  const Network& network = exported.network;
  const auto name = [&](DeviceId device) { return xml_escaped(network.device_name(device)); };
  const auto declare = [&](const char* key, const char* owner, const char* type) {
    lines.add(R"(  <key id="{0}" for="{1}" attr.name="{0}" attr.type="{2}"/>)", key, owner, type);
  };
  const auto add_edge = [&](const Cable& cable, const std::string& attributes) {
    lines.add(R"(    <edge source="{}" target="{}">{}{}</edge>)", name(cable.a), name(cable.b), attributes,
              data("bandwidth_bytes_per_s", fmt::format("{}", cable.capacity().value)));
  };

  const std::vector<Cable> attachments = nic_attachments(network);
  lines.expect(network.devices() + network.cables().size() + attachments.size());
  lines.add(R"(<?xml version="1.0" encoding="UTF-8"?>)");
  lines.add(R"(<graphml xmlns="http://graphml.graphdrawing.org/xmlns">)");
  declare("kind", "node", "string");
  declare("node", "node", "string");
  declare("level", "node", "int");
  declare("name", "edge", "string");
  declare("tier", "edge", "string");
  declare("bandwidth_bytes_per_s", "edge", "double");
  lines.add(R"(  <graph id="network" edgedefault="undirected">)");
  for (DeviceId device = 0; device < network.devices(); ++device) {
    lines.add(R"(    <node id="{}">{}{}</node>)", name(device),
              data("kind", name_of(network.kind_of(device))), place_of(network, device));
  }
  for (CableId cable = 0; cable < static_cast<CableId>(network.cables().size()); ++cable) {
    if (network.cables()[cable].alive()) {
      add_edge(network.cables()[cable],
               data("name", network.cable_name(cable)) + data("tier", network.tier_of(cable)));
    }
  }
  for (const Cable& attachment : attachments) {
    add_edge(attachment, data("tier", "gpu-nic"));
  }
  lines.add("  </graph>");
  lines.add("</graphml>");
}

}  // namespace lockstep::topology
