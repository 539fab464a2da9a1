// Graphviz's DOT. Edges run upwards from the scale-up switches to the core, so that `dot` draws the tiers in
// rows. Slow cables are orange and dead ones red.
#include "topology/exports/writers.hpp"

namespace lockstep::topology {
namespace {

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    result += letter == '"' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
  }
  return result + '"';
}

const char* style_of(const Cable& cable) {
  if (!cable.alive()) {
    return ", color=red, style=dashed";
  }
  return cable.health < 1 ? ", color=orange" : "";
}

}  // namespace

void write_dot(const Exported& exported, Lines& lines) {
  // In the order of DeviceKind.
  constexpr std::array shapes = {"box", "plaintext", "ellipse", "box"};
  const Network& network = exported.network;
  const auto name = [&](DeviceId device) { return quoted(network.device_name(device)); };

  const std::vector<Cable> attachments = nic_attachments(network);
  lines.expect(network.devices() + network.cables().size() + attachments.size());
  lines.add("graph network {{");
  lines.add("  rankdir=BT; ranksep=1;");
  for (DeviceId device = 0; device < network.devices(); ++device) {
    lines.add("  {} [shape={}];", name(device), shapes[static_cast<size_t>(network.kind_of(device))]);
  }
  for (CableId id = 0; id < static_cast<CableId>(network.cables().size()); ++id) {
    const Cable& cable = network.cables()[id];
    const bool downward = network.kind_of(cable.b) == DeviceKind::ScaleUpSwitch;
    const bool level = network.kind_of(cable.b) == DeviceKind::Gpu;
    lines.add("  {} -- {} [tooltip={}{}{}];", name(downward ? cable.b : cable.a),
              name(downward ? cable.a : cable.b),
              quoted(network.cable_name(id) + ", " + pretty(cable.capacity())), style_of(cable),
              level ? ", constraint=false" : "");
  }
  for (const Cable& attachment : attachments) {
    lines.add("  {} -- {} [color=gray];", name(attachment.a), name(attachment.b));
  }
  lines.add("}}");
}

}  // namespace lockstep::topology
