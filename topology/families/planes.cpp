#include "topology/families/planes.hpp"

#include <algorithm>

namespace lockstep::topology {

Fabric in_planes(const Fabric& plane, int planes) {
  check_cable_count((plane.cables.size() + plane.nics.size()) * planes);
  Fabric fabric;
  fabric.planes = planes;
  fabric.lateral_tier = plane.lateral_tier;
  fabric.notes = plane.notes;

  int top = 0;
  for (const Switch& each : plane.switches) {
    top = std::max(top, each.level);
  }
  std::vector<std::vector<DeviceId>> copy_in(planes, std::vector<DeviceId>(plane.switches.size()));
  for (int level = 0; level <= top; ++level) {
    for (std::vector<DeviceId>& copy : copy_in) {
      for (size_t original = 0; original < copy.size(); ++original) {
        if (plane.switches[original].level == level) {
          copy[original] = fabric.add_switches(level, 1);
        }
      }
    }
  }
  for (const std::vector<DeviceId>& copy : copy_in) {
    for (const Cable& cable : plane.cables) {
      fabric.connect(copy[cable.a], copy[cable.b], cable.rate);
    }
  }
  for (int node = 0; node < plane.nodes(); ++node) {
    for (int nic = plane.first_nic[node]; nic < plane.first_nic[node + 1]; ++nic) {
      for (const std::vector<DeviceId>& copy : copy_in) {
        fabric.nics.push_back({copy[plane.nics[nic].leaf], plane.nics[nic].rate});
      }
    }
    fabric.close_node();
  }
  return fabric;
}

}  // namespace lockstep::topology
