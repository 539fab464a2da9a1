#include "topology/families/copies.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace lockstep::topology {
namespace {

/// Adds copies of the original's switches and cables. Returns each switch's number in each copy.
std::vector<std::vector<DeviceId>> add_copies(const Fabric& original, int copies, Fabric& fabric) {
  check_cable_count((original.cables.size() + original.nics.size()) * copies);
  fabric.lateral_tier = original.lateral_tier;
  fabric.notes = original.notes;
  int top = 0;
  for (const Switch& each : original.switches) {
    top = std::max(top, each.level);
  }
  std::vector<std::vector<DeviceId>> copy_in(copies, std::vector<DeviceId>(original.switches.size()));
  for (int level = 0; level <= top; ++level) {
    for (std::vector<DeviceId>& copy : copy_in) {
      for (size_t device = 0; device < copy.size(); ++device) {
        if (original.switches[device].level == level) {
          copy[device] = fabric.add_switches(level, 1);
        }
      }
    }
  }
  for (const std::vector<DeviceId>& copy : copy_in) {
    for (const Cable& cable : original.cables) {
      fabric.connect(copy[cable.a], copy[cable.b], cable.rate);
    }
  }
  return copy_in;
}

std::string name_in_site(const std::string& name, int site) {
  return fmt::format("site{}-{}", site, name);
}

}  // namespace

Fabric in_planes(const Fabric& plane, int planes) {
  Fabric fabric;
  fabric.planes = planes;
  const std::vector<std::vector<DeviceId>> copy_in = add_copies(plane, planes, fabric);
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

Fabric in_sites(const Fabric& site, const Sites& sites) {
  Fabric fabric;
  fabric.planes = site.planes;
  fabric.stated_nic_rate = site.stated_nic_rate;
  fabric.lists_cables = site.lists_cables;
  fabric.sites = sites.count;
  fabric.site_cables = cables_between(sites);
  const std::vector<std::vector<DeviceId>> copy_in = add_copies(site, sites.count, fabric);
  fabric.switch_names.resize(site.switch_names.size() * sites.count);
  for (int number = 0; number < sites.count; ++number) {
    for (size_t device = 0; device < site.switch_names.size(); ++device) {
      fabric.switch_names[copy_in[number][device]] = name_in_site(site.switch_names[device], number);
    }
    for (const std::string& name : site.node_names) {
      fabric.node_names.push_back(name_in_site(name, number));
    }
    // No scale-up domain reaches from one site into the next.
    for (const int start : site.block_starts.empty() ? std::vector{0} : site.block_starts) {
      fabric.block_starts.push_back(number * site.nodes() + start);
    }
    for (int node = 0; node < site.nodes(); ++node) {
      for (int nic = site.first_nic[node]; nic < site.first_nic[node + 1]; ++nic) {
        fabric.nics.push_back({copy_in[number][site.nics[nic].leaf], site.nics[nic].rate});
      }
      fabric.close_node();
    }
  }
  return fabric;
}

}  // namespace lockstep::topology
