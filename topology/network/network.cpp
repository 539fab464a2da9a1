#include "topology/network/network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace lockstep::topology {
namespace {

struct ScaleUpNames {
  const char* switch_name;
  const char* port_tier;
  const char* direct_tier;
};

const ScaleUpNames& names_of(ScaleUp kind) {
  // In the order of ScaleUp.
  static constexpr std::array<ScaleUpNames, names(ScaleUp{}).size()> table = {{
      {"nvswitch", "nvlink", ""},
      {"", "", "mesh"},
      {"pcie", "pcie", "nvlink"},
      {"pcie", "pcie", ""},
      {"slice", "chip-torus", ""},
  }};
  return table[static_cast<size_t>(kind)];
}

bool same_ends(const Cable& one, const Cable& other) {
  return one.a == other.a && one.b == other.b;
}

}  // namespace

Network::Network(const Nodes& nodes, Fabric fabric)
    : nodes_(nodes), fabric_(std::move(fabric)), cables_(std::exchange(fabric_.cables, {})) {
  add_lanes();
  add_domains();
  first_nic_device_ = static_cast<int>(fabric_.switches.size());
  first_gpu_device_ = first_nic_device_ + nics();
  first_scale_up_switch_ = first_gpu_device_ + nodes.all_gpus();
  devices_ = first_scale_up_switch_;

  const auto ends_of = [](const Cable& cable) { return std::pair(cable.a, cable.b); };
  if (!std::ranges::is_sorted(cables_, {}, ends_of)) {
    std::ranges::stable_sort(cables_, {}, ends_of);
  }
  first_nic_cable_ = static_cast<CableId>(cables_.size());
  cables_.reserve(cables_.size() + nics() + nodes.all_gpus());
  int nic = 0;
  for (const NicPort& port : std::exchange(fabric_.nics, {})) {
    cables_.push_back({nic_device(nic++), port.leaf, port.rate});
  }
  first_port_cable_ = static_cast<CableId>(cables_.size());
  add_scale_up_cables();
}

void Network::add_domains() {
  const int most_nodes = nodes_.domain_gpus / nodes_.gpus;
  for (int node = 0; node < nodes_.count; ++node) {
    if (node == 0 || node - first_node_of_domain_.back() == most_nodes ||
        std::binary_search(fabric_.block_starts.begin(), fabric_.block_starts.end(), node)) {
      first_node_of_domain_.push_back(node);
    }
    domain_of_gpu_.insert(domain_of_gpu_.end(), nodes_.gpus,
                          static_cast<int>(first_node_of_domain_.size()) - 1);
  }
  first_node_of_domain_.push_back(nodes_.count);
}

void Network::add_lanes() {
  const int most_nics = fabric_.most_nics();
  const int slots_each = most_nics > nodes_.gpus ? most_nics / std::gcd(most_nics, nodes_.gpus) : 1;
  const int slots = nodes_.gpus * slots_each;
  lanes_ = slots_each * planes();
  nic_of_lane_.reserve(static_cast<size_t>(nodes_.all_gpus()) * lanes_);
  for (int node = 0; node < nodes_.count; ++node) {
    const std::int64_t node_nics = (first_nic(node + 1) - first_nic(node)) / planes();
    for (int slot = 0; slot < slots; ++slot) {
      for (int plane = 0; plane < planes(); ++plane) {
        nic_of_lane_.push_back(first_nic(node) + static_cast<int>(slot * node_nics / slots) * planes() +
                               plane);
      }
    }
  }
}

void Network::add_scale_up_cables() {
  const bool pairs = nodes_.scale_up == ScaleUp::Pairs;
  if (pairs || nodes_.scale_up == ScaleUp::Mesh) {
    clique_gpus_ = pairs ? std::min(2, nodes_.gpus) : nodes_.gpus;
  }
  if (nodes_.domain_gpus > clique_gpus_) {
    devices_ += domains();
    for (GpuId gpu = 0; gpu < nodes_.all_gpus(); ++gpu) {
      cables_.push_back({gpu_device(gpu), first_scale_up_switch_ + domain_of(gpu),
                         pairs ? nodes_.pcie_rate : nodes_.scale_up_rate});
    }
  }
  for (GpuId gpu = 0; gpu < nodes_.all_gpus() && clique_gpus_ > 1; ++gpu) {
    first_direct_cable_.push_back(static_cast<CableId>(cables_.size()));
    for (GpuId peer = gpu + 1; direct_cable(gpu, peer); ++peer) {
      cables_.push_back({gpu_device(gpu), gpu_device(peer), nodes_.scale_up_rate / (clique_gpus_ - 1)});
    }
  }
}

int Network::node_of_nic(int nic) const {
  const std::vector<int>& first = fabric_.first_nic;
  return static_cast<int>(std::upper_bound(first.begin(), first.end(), nic) - first.begin()) - 1;
}

GpuId Network::gpu_of(int nic) const {
  const int node = node_of_nic(nic);
  const int node_nics = (first_nic(node + 1) - first_nic(node)) / planes();
  const int slots_each = lanes_ / planes();
  const std::int64_t slots = std::int64_t{nodes_.gpus} * slots_each;
  const std::int64_t first_slot = ((nic - first_nic(node)) / planes() * slots + node_nics - 1) / node_nics;
  return node * nodes_.gpus + static_cast<int>(std::min(first_slot, slots - 1) / slots_each);
}

std::optional<CableId> Network::direct_cable(GpuId one, GpuId other) const {
  if (clique_gpus_ == 1 || one / nodes_.gpus != other / nodes_.gpus ||
      one % nodes_.gpus / clique_gpus_ != other % nodes_.gpus / clique_gpus_) {
    return std::nullopt;
  }
  const auto [low, high] = std::minmax(one, other);
  return first_direct_cable_[low] + (high - low - 1);
}

LinkRole Network::role_of(CableId cable) const {
  if (cable < first_nic_cable_) {
    return LinkRole::Fabric;
  }
  return cable < first_port_cable_ ? LinkRole::Nic : LinkRole::ScaleUp;
}

std::string Network::tier_of(CableId cable) const {
  const Cable& ends = cables_[cable];
  if (role_of(cable) == LinkRole::Nic) {
    return "nic";
  }
  if (role_of(cable) == LinkRole::ScaleUp) {
    const ScaleUpNames& words = names_of(nodes_.scale_up);
    return kind_of(ends.b) == DeviceKind::Gpu ? words.direct_tier : words.port_tier;
  }
  const auto [low, high] = std::minmax(switches()[ends.a].level, switches()[ends.b].level);
  if (low == high && !fabric_.lateral_tier.empty()) {
    return fabric_.lateral_tier;
  }
  return level_name(low) + "-" + level_name(high);
}

std::optional<std::string> Network::oversubscribed_tier(const FabricSpec& spec) const {
  if (spec.oversubscription == 1 || fabric_.lists_cables || fabric_cables().empty()) {
    return std::nullopt;
  }
  return tier_of(first_nic_cable_ - 1);
}

std::string Network::node_name(int node) const {
  return fabric_.node_names.empty() ? fmt::format("node{}", node) : fabric_.node_names[node];
}

std::string Network::device_name(DeviceId device) const {
  switch (kind_of(device)) {
    case DeviceKind::Switch:
      if (!fabric_.switch_names.empty()) {
        return fabric_.switch_names[device];
      }
      return fmt::format("{}{}", level_name(switches()[device].level), switches()[device].number);
    case DeviceKind::Nic: {
      const int nic = device - first_nic_device_;
      const int node = node_of_nic(nic);
      const std::string name = fmt::format("{}/nic{}", node_name(node), (nic - first_nic(node)) / planes());
      return planes() > 1 ? fmt::format("{}/port{}", name, nic % planes()) : name;
    }
    case DeviceKind::Gpu: {
      const GpuId gpu = device - first_gpu_device_;
      return fmt::format("{}/gpu{}", node_name(gpu / nodes_.gpus), gpu % nodes_.gpus);
    }
    case DeviceKind::ScaleUpSwitch:
      break;
  }
  return fmt::format("{}{}", names_of(nodes_.scale_up).switch_name, device - first_scale_up_switch_);
}

std::optional<int> Network::parallel_number(CableId cable) const {
  const Cable& ends = cables_[cable];
  if (role_of(cable) != LinkRole::Fabric) {
    return std::nullopt;
  }
  const auto first = std::partition_point(cables_.begin(), cables_.begin() + cable,
                                          [&](const Cable& other) { return !same_ends(other, ends); });
  if (first + 1 == cables_.end() || !same_ends(first[1], ends)) {
    return std::nullopt;
  }
  return cable - static_cast<CableId>(first - cables_.begin()) + 1;
}

std::string Network::cable_name(CableId cable, bool backward) const {
  const Cable& ends = cables_[cable];
  const std::string name =
      device_name(backward ? ends.b : ends.a) + " -> " + device_name(backward ? ends.a : ends.b);
  const std::optional<int> number = parallel_number(cable);
  return number ? fmt::format("{} #{}", name, *number) : name;
}

void Network::degrade(CableId cable, double health) {
  cables_[cable].health = std::min(cables_[cable].health, health);
}

}  // namespace lockstep::topology
