#include "sim/collectives/traffic.hpp"

#include <algorithm>
#include <array>

namespace lockstep::sim {

using topology::GpuId;
using topology::LinkLoad;

TrafficBuilder::TrafficBuilder(topology::Router& router)
    : router_(router), position_(router.links().size(), -1) {}

void TrafficBuilder::edge(GpuId from, GpuId to, double weight) {
  if (from != to && weight > 0) {
    keep(router_.route(from, to, weight, traffic_.loads));
  }
}

void TrafficBuilder::uneven_edge(GpuId from, GpuId to, double rising, double falling) {
  const size_t first = traffic_.loads.size();
  edge(from, to, 1);
  for (LinkLoad& load : std::span(traffic_.loads).subspan(first)) {
    // Links come in pairs, and the one that rises has the earlier stage.
    const int stage = router_.links()[load.link].stage;
    const int reverse = router_.links()[load.link ^ 1].stage;
    load.weight *= stage == reverse ? std::max(rising, falling) : (stage < reverse ? rising : falling);
  }
}

void TrafficBuilder::all_pairs(std::span<const GpuId> gpus, std::span<const double> sent,
                               std::span<const double> received) {
  keep(router_.route_all_pairs_with_progress(gpus, sent, received, traffic_.loads, progress_));
}

void TrafficBuilder::circulate(const Group::Domain& domain, double weight) {
  const std::vector<GpuId>& gpus = domain.gpus;
  const size_t size = gpus.size();
  if (size < 2 || weight <= 0) {
    return;
  }
  const auto add_rings = [&](std::span<const size_t> strides, std::vector<LinkLoad>& loads) {
    for (const size_t stride : strides) {
      for (size_t index = 0; index < size; ++index) {
        router_.route(gpus[index], gpus[(index + stride) % size], weight / strides.size(), loads);
      }
    }
  };
  if (router_.domains_are_switched()) {
    add_rings(std::array<size_t, 1>{1}, traffic_.loads);
    return;
  }
  // Like a library's search of the topology: add each order of ring, both ways round, that helps.
  constexpr size_t longest_stride = 512;
  std::vector<size_t> strides = {1};
  std::vector<LinkLoad> best;
  add_rings(strides, best);
  for (size_t stride = 1; stride <= std::min(size / 2, longest_stride); ++stride) {
    std::vector<size_t> more = strides;
    for (const size_t each : {stride, size - stride}) {
      if (std::find(more.begin(), more.end(), each) == more.end()) {
        more.push_back(each);
      }
    }
    std::vector<LinkLoad> loads;
    add_rings(more, loads);
    if (time_of(loads) < time_of(best) * (1 - 1e-9)) {
      strides = std::move(more);
      best = std::move(loads);
    }
  }
  traffic_.loads.insert(traffic_.loads.end(), best.begin(), best.end());
}

Traffic TrafficBuilder::take() {
  Traffic taken;
  take(taken);
  return taken;
}

void TrafficBuilder::take(Traffic& taken) {
  merge(traffic_.loads);
  std::swap(taken, traffic_);
  traffic_.loads.clear();
  traffic_.latency = {};
}

void TrafficBuilder::keep(topology::Path path) {
  if (path.leaves_domain) {
    traffic_.latency = std::max(traffic_.latency, path.latency);
  }
}

void TrafficBuilder::merge(std::vector<LinkLoad>& loads) {
  int distinct = 0;
  for (const LinkLoad load : loads) {
    if (position_[load.link] >= 0) {
      loads[position_[load.link]].weight += load.weight;
    } else if (load.weight > 0) {
      position_[load.link] = distinct;
      loads[distinct++] = load;
    }
  }
  loads.resize(distinct);
  for (const LinkLoad& load : loads) {
    position_[load.link] = -1;
  }
}

Seconds TrafficBuilder::time_of(std::vector<LinkLoad>& loads) {
  merge(loads);
  Seconds longest;
  for (const LinkLoad& load : loads) {
    longest = std::max(longest, Bytes{load.weight} / router_.links()[load.link].capacity);
  }
  return longest;
}

}  // namespace lockstep::sim
