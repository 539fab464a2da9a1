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

LinkTable::LinkTable(const Network& network, const Background& background)
    : network_(network), background_(background), link_of_cable_(network.cables().size(), none) {
  // Pools leave much of this untouched, which costs nothing.
  links_.reserve(2 * network.cables().size());
  cable_of_pair_.reserve(network.cables().size());
}

void LinkTable::add_cable(CableId cable) {
  if (!network_.cables()[cable].alive()) {
    return;
  }
  if (cable == 0 || link_of_cable_[cable - 1] == none || !is_like_previous(cable)) {
    link_of_cable_[cable] = add_pool(cable, network_.cables()[cable].capacity(), true);
    return;
  }
  link_of_cable_[cable] = static_cast<LinkId>(links_.size());
  links_.push_back(links_[link_of_cable_[cable - 1]]);
  links_.push_back(links_[link_of_cable_[cable - 1] + 1]);
  cable_of_pair_.push_back(cable);
}

bool LinkTable::is_like_previous(CableId cable) const {
  const auto level_of = [&](DeviceId device) {
    const DeviceKind kind = network_.kind_of(device);
    return std::pair(kind, kind == DeviceKind::Switch ? network_.switches()[device].level : 0);
  };
  const Cable& one = network_.cables()[cable];
  const Cable& other = network_.cables()[cable - 1];
  return one.capacity() == other.capacity() && level_of(one.a) == level_of(other.a) &&
         level_of(one.b) == level_of(other.b);
}

LinkId LinkTable::add_pool(CableId member, ByteRate capacity, bool can_limit, int cables, double efficiency) {
  const LinkId forward = add_pair({capacity, network_.role_of(member), tier_named(network_.tier_of(member)),
                                   can_limit, cables, efficiency},
                                  background_on(member), member);
  if (links_.back().role != LinkRole::ScaleUp) {
    const Cable& ends = network_.cables()[member];
    links_[forward].stage = stage_of(ends.a, ends.b);
    links_[forward + 1].stage = stage_of(ends.b, ends.a);
  }
  return forward;
}

LinkId LinkTable::add_site_cable(const Cable& cable) {
  return add_pair({.capacity = cable.capacity(),
                   .role = LinkRole::Fabric,
                   .tier = tier_named(site_tier),
                   .stage = Link::across,
                   .joins_sites = true,
                   .latency = cable.latency},
                  background_.sites, none);
}

LinkId LinkTable::add_pair(Link link, double background, CableId member) {
  link.background = background;
  link.efficiency *= 1 - background;
  link.can_limit = link.can_limit || background > 0;
  links_.insert(links_.end(), 2, link);
  cable_of_pair_.push_back(member);
  return static_cast<LinkId>(links_.size()) - 2;
}

double LinkTable::background_on(CableId cable) const {
  if (const LinkRole role = network_.role_of(cable); role != LinkRole::Fabric) {
    return role == LinkRole::Nic ? background_.nic : 0;
  }
  const int one = network_.switches()[network_.cables()[cable].a].level;
  const int other = network_.switches()[network_.cables()[cable].b].level;
  return one == other ? background_.lateral
                      : (std::min(one, other) == 0 ? background_.leaf_spine : background_.spine_core);
}

int LinkTable::stage_of(DeviceId from, DeviceId to) const {
  constexpr int across = Link::across;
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

int LinkTable::tier_named(const std::string& name) {
  const auto known = std::find(tier_names_.begin(), tier_names_.end(), name);
  const auto tier = static_cast<int>(known - tier_names_.begin());
  if (known == tier_names_.end()) {
    tier_names_.push_back(name);
  }
  return tier;
}

void LoadSum::move_to(std::vector<LinkLoad>& loads, double factor) {
  for (const LinkId link : touched_) {
    loads.push_back({link, rounded(std::exchange(weights_[link - first_], 0)) * factor});
  }
  touched_.clear();
}

}  // namespace lockstep::topology
