#include "topology/routing/link_table.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace lockstep::topology {

double rounded(double value) {
  constexpr std::uint64_t last_kept_bit = 1 << 13;
  return std::bit_cast<double>((std::bit_cast<std::uint64_t>(value) + last_kept_bit / 2) &
                               ~(last_kept_bit - 1));
}

LinkTable::LinkTable(const Network& network)
    : network_(network), link_of_cable_(network.cables().size(), none) {
  // Pools leave much of this untouched, which costs nothing.
  links_.reserve(2 * network.cables().size());
}

void LinkTable::add_cable(CableId cable) {
  if (network_.cables()[cable].alive()) {
    link_of_cable_[cable] = add_pool(cable, network_.cables()[cable].capacity(), true);
  }
}

LinkId LinkTable::add_pool(CableId member, ByteRate capacity, bool can_limit, int cables, double efficiency) {
  const auto forward = static_cast<LinkId>(links_.size());
  const Link link = {capacity, network_.role_of(member), tier_of(member), can_limit, cables, efficiency};
  links_.push_back(link);
  links_.push_back(link);
  if (links_.back().role != LinkRole::ScaleUp) {
    const Cable& ends = network_.cables()[member];
    links_[forward].stage = stage_of(ends.a, ends.b);
    links_[forward + 1].stage = stage_of(ends.b, ends.a);
  }
  cable_of_pair_.push_back(member);
  return forward;
}

int LinkTable::stage_of(DeviceId from, DeviceId to) const {
  constexpr int across = 16;
  const auto height = [&](DeviceId device) {
    return network_.kind_of(device) == DeviceKind::Nic
               ? 0
               : std::min(network_.switches()[device].level + 1, across);
  };
  if (height(from) == height(to)) {
    return across;
  }
  return height(from) < height(to) ? height(from) : 2 * across - height(to);
}

int LinkTable::tier_of(CableId cable) {
  const std::string name = network_.tier_of(cable);
  const auto known = std::find(tier_names_.begin(), tier_names_.end(), name);
  const auto tier = static_cast<int>(known - tier_names_.begin());
  if (known == tier_names_.end()) {
    tier_names_.push_back(name);
  }
  return tier;
}

void LoadSum::move_to(std::vector<LinkLoad>& loads, double factor) {
  for (const LinkId link : touched_) {
    loads.push_back({link, rounded(std::exchange(weights_[link], 0)) * factor});
  }
  touched_.clear();
}

}  // namespace lockstep::topology
