// The whole installed machine as devices and cables: GPUs, their scale-up switches, NICs, and the fabric.
// Names are made on demand, since a million of them would cost more than a simulation.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "topology/network/fabric.hpp"
#include "topology/network/links.hpp"
#include "topology/network/nodes.hpp"

namespace lockstep::topology {

/// In the order in which they are numbered.
enum class DeviceKind { Switch, Nic, Gpu, ScaleUpSwitch };
constexpr auto names(DeviceKind) {
  return std::array{"switch", "nic", "gpu", "scale-up-switch"};
}

constexpr const char* site_tier = "sites";

class Network {
 public:
  Network(const Nodes& nodes, Fabric fabric);

  const Nodes& nodes() const { return nodes_; }
  const std::vector<Switch>& switches() const { return fabric_.switches; }
  const Warnings& notes() const { return fabric_.notes; }

  /// Scale-up domains are runs of nodes. They are all alike, but for the last and for Slurm's uneven blocks.
  int domains() const { return static_cast<int>(first_node_of_domain_.size()) - 1; }
  int domain_of(GpuId gpu) const { return domain_of_gpu_[gpu]; }
  /// `domain` may be one past the last.
  int first_node(int domain) const { return first_node_of_domain_[domain]; }
  int gpus_in(int domain) const { return (first_node(domain + 1) - first_node(domain)) * nodes_.gpus; }

  int sites() const { return fabric_.sites; }
  int nodes_in_site() const { return nodes_.count / sites(); }
  int site_of(GpuId gpu) const { return sites() == 1 ? 0 : gpu / nodes_.gpus / nodes_in_site(); }
  /// Their ends are the numbers of sites. They are not among `cables`.
  const std::vector<Cable>& site_cables() const { return fabric_.site_cables; }

  int devices() const { return devices_; }
  DeviceKind kind_of(DeviceId device) const {
    if (device < first_gpu_device_) {
      return device < first_nic_device_ ? DeviceKind::Switch : DeviceKind::Nic;
    }
    return device < first_scale_up_switch_ ? DeviceKind::Gpu : DeviceKind::ScaleUpSwitch;
  }
  DeviceId nic_device(int nic) const { return first_nic_device_ + nic; }
  DeviceId gpu_device(GpuId gpu) const { return first_gpu_device_ + gpu; }

  int planes() const { return fabric_.planes; }
  /// NICs are numbered through the machine, with a number for each plane's port. `node` may be one past the
  /// last.
  int first_nic(int node) const { return fabric_.first_nic[node]; }
  int nics() const { return fabric_.first_nic.back(); }
  int node_of_nic(int nic) const;
  DeviceId leaf_of(int nic) const { return cables_[nic_cable(nic)].b; }

  /// A GPU stripes its traffic over this many lanes, each on one NIC: one for each plane, and more if NICs
  /// outnumber GPUs.
  int lanes() const { return lanes_; }
  int nic_of(GpuId gpu, int lane) const { return nic_of_lane_[static_cast<size_t>(gpu) * lanes_ + lane]; }
  /// The first GPU that has a lane on the NIC.
  GpuId gpu_of(int nic) const;

  /// Those between switches, with parallel ones side by side; then the NICs'; then the scale-up cables.
  const std::vector<Cable>& cables() const { return cables_; }
  std::span<const Cable> fabric_cables() const { return {cables_.data(), static_cast<size_t>(nic_cable(0))}; }
  /// From the NIC to its leaf.
  CableId nic_cable(int nic) const { return first_nic_cable_ + nic; }
  /// From the GPU to the switch of its domain, if it has one.
  std::optional<CableId> port_cable(GpuId gpu) const {
    return devices_ == first_scale_up_switch_ ? std::nullopt : std::optional(first_port_cable_ + gpu);
  }
  /// From the lower-numbered GPU to the other, if a mesh or a bridge joins them.
  std::optional<CableId> direct_cable(GpuId one, GpuId other) const;
  /// The GPUs in a run that direct cables join: a mesh, a bridged pair, or 1.
  int clique_gpus() const { return clique_gpus_; }

  LinkRole role_of(CableId cable) const;
  /// "nvlink", "nic", "leaf-spine", ...
  std::string tier_of(CableId cable) const;

  /// The top tier, if `spec` oversubscribes it.
  std::optional<std::string> oversubscribed_tier(const FabricSpec& spec) const;

  /// "node3", "node3/gpu2", "node3/nic0", "nvswitch3", "leaf17"; or as the fabric's file has them.
  std::string node_name(int node) const;
  std::string device_name(DeviceId device) const;
  /// The cable's place among parallel ones, from 1; nothing if it runs alone.
  std::optional<int> parallel_number(CableId cable) const;
  /// "leaf3 -> spine17", or "leaf3 -> spine17 #2" for one of several.
  std::string cable_name(CableId cable, bool backward = false) const;

  /// If a cable is degraded several times, the worst counts.
  void degrade(CableId cable, double health);

 private:
  void add_domains();
  void add_lanes();
  void add_scale_up_cables();

  Nodes nodes_;
  /// Its cables and NICs have moved into `cables_`.
  Fabric fabric_;
  std::vector<Cable> cables_;
  std::vector<int> first_node_of_domain_;
  std::vector<int> domain_of_gpu_;
  /// By GPU, and then by lane.
  std::vector<int> nic_of_lane_;
  int lanes_ = 1;
  int clique_gpus_ = 1;
  DeviceId first_nic_device_ = 0;
  DeviceId first_gpu_device_ = 0;
  DeviceId first_scale_up_switch_ = 0;
  int devices_ = 0;
  CableId first_nic_cable_ = 0;
  CableId first_port_cable_ = 0;
  /// For each GPU, its direct cable to the next GPU; those to later GPUs follow it.
  std::vector<CableId> first_direct_cable_;
};

}  // namespace lockstep::topology
