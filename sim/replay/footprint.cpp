#include "sim/replay/footprint.hpp"

#include <algorithm>
#include <map>

#include "common/random.hpp"

namespace lockstep::sim {
namespace {

/// Keeps the heaviest use of each link.
void merge(std::vector<Flows::Use>& uses) {
  std::ranges::sort(uses, {}, &Flows::Use::link);
  size_t distinct = 0;
  for (const Flows::Use use : uses) {
    if (distinct > 0 && uses[distinct - 1].link == use.link) {
      uses[distinct - 1].weight = std::max(uses[distinct - 1].weight, use.weight);
    } else {
      uses[distinct++] = use;
    }
  }
  uses.resize(distinct);
  uses.shrink_to_fit();
}

/// The links at which a pattern's traffic would back up first: the tightest of each stage past the sender's.
/// An all-to-all has so many links that only those count which are tighter than its senders.
std::vector<topology::LinkId> bottlenecks_of(const Pattern& pattern, const Channels& channels,
                                             const std::vector<topology::Link>& links) {
  const auto tightness = [&](const Pattern::Use& use) {
    return use.weight / channels.capacities[use.link].value;
  };
  std::map<int, double> tightest;
  for (const Pattern::Use& use : pattern.uses) {
    double& of_stage = tightest[links[use.link].stage];
    of_stage = std::max(of_stage, use.held ? tightness(use) : 0);
  }
  constexpr double rounding = 1e-6;
  const double least = pattern.independent ? tightest[0] * (1 + rounding) : 0;
  std::vector<topology::LinkId> bottlenecks;
  for (const Pattern::Use& use : pattern.uses) {
    const int stage = links[use.link].stage;
    if (use.held && stage > 0 && tightness(use) >= std::max(least, tightest[stage] * (1 - rounding))) {
      bottlenecks.push_back(use.link);
    }
  }
  return bottlenecks;
}

}  // namespace

Footprint footprint_of(std::span<const int> members, size_t pattern, const Pattern& joint,
                       const Channels& channels, const Partition& link_classes,
                       const std::vector<topology::Link>& links) {
  Footprint footprint{.independent = joint.independent,
                      .connections = joint.connections,
                      .identity = mix(members.front(), pattern)};
  for (const Pattern::Use& use : joint.uses) {
    std::vector<Flows::Use>& uses = use.held ? footprint.held : footprint.watched;
    const int link = link_classes.class_of[use.link];
    // Most uses repeat one of the last few, which spares the sorting.
    const auto recent = std::span(uses).last(std::min<size_t>(uses.size(), 8));
    if (const auto same = std::ranges::find(recent, link, &Flows::Use::link); same != recent.end()) {
      same->weight = std::max(same->weight, use.weight);
    } else {
      uses.push_back({link, use.weight});
    }
  }
  merge(footprint.held);
  merge(footprint.watched);

  int last_stage = topology::Link::no_stage;
  if (channels.pauses) {
    for (const int member : members) {
      for (const topology::LinkId link :
           bottlenecks_of(channels.all[member].patterns[pattern], channels, links)) {
        footprint.bottlenecks.push_back(link_classes.class_of[link]);
        last_stage = std::max(last_stage, links[link].stage);
      }
    }
    std::vector<int>& classes = footprint.bottlenecks;
    std::sort(classes.begin(), classes.end());
    classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  }
  // The edges of a ring or a tree wait for each other, so most of its NICs have nothing queued.
  const bool queues_at_nics = joint.independent || channels.all[members.front()].ranks.size() == 2;
  for (const auto& [link_class, weight] : footprint.held) {
    const topology::Link& link = links[link_classes.first_member[link_class]];
    if (link.leaves_nic()) {
      footprint.senders.push_back({link_class, weight * joint.connections});
    }
    if (link.stage < last_stage &&
        (link.leaves_nic() ? queues_at_nics : link.role == topology::LinkRole::Fabric)) {
      footprint.queues.push_back(link_class);
    }
  }

  const auto rate_through = [&](const Flows::Use& use) {
    return channels.capacities[link_classes.first_member[use.link]] / use.weight;
  };
  if (!footprint.held.empty()) {
    std::swap(footprint.held.front(), *std::ranges::min_element(footprint.held, {}, rate_through));
  }
  return footprint;
}

}  // namespace lockstep::sim
