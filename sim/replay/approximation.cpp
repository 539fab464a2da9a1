#include "sim/replay/approximation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/replay/crowds.hpp"

namespace lockstep::sim {

namespace {

/// The largest job that is replayed exactly.
struct ExactLimits {
  /// Flows times the links that they may be coupled to.
  double work = 0;
  double steps = 0;
};

constexpr ExactLimits usual_limits = {5e8, 1e7};
constexpr ExactLimits limits_for_all_to_all = {5e10, 3e7};
/// Of each role: as many as a node of eight GPUs has, counting both directions.
constexpr size_t links_held = 16;
/// The grid's spacing is at most this share of a flow's duration.
constexpr double grid_share = 1.0 / 16;

/// Holds the links of one role that have the most competition. Only an all-to-all has a flow for each.
void release(Pattern& pattern, topology::LinkRole role, const std::vector<Seconds>& crowded,
             const topology::Router& router) {
  if (!pattern.independent) {
    return;
  }
  std::vector<Pattern::Use*> uses;
  for (Pattern::Use& use : pattern.uses) {
    if (use.held && router.links()[use.link].role == role) {
      uses.push_back(&use);
    }
  }
  std::stable_sort(uses.begin(), uses.end(), [&](const Pattern::Use* a, const Pattern::Use* b) {
    return crowded[a->link] > crowded[b->link];
  });
  for (size_t index = links_held; index < uses.size(); ++index) {
    uses[index]->held = false;
  }
}

}  // namespace

double steps_to_replay(const ReplaySetup& setup, const Partition& ranks) {
  double steps = 0;
  for (const int rank : ranks.first_member) {
    for (const Program::Stream& stream : setup.program_of(rank).streams) {
      steps += static_cast<double>(stream.steps.size()) * setup.steps_of(rank);
    }
  }
  return steps;
}

bool has_all_to_all_between_domains(const Channels& channels) {
  return std::ranges::any_of(channels.all, [](const Channel& channel) {
    return std::ranges::any_of(channel.patterns, [](const Pattern& pattern) {
      return pattern.independent && pattern.wire.nic.value > 0;
    });
  });
}

bool needs_approximation(const ReplaySetup& setup, const Folding& folding) {
  double flows = 0;
  double coupled = 0;
  std::vector<int> last_user(folding.links.classes(), -1);
  for (const int index : folding.channels.first_member) {
    const Channel& channel = setup.channels.all[index];
    int links = 0;
    bool leaves_domain = false;
    for (const Pattern& pattern : channel.patterns) {
      leaves_domain = leaves_domain || pattern.wire.nic.value > 0;
      for (const Pattern::Use& use : pattern.uses) {
        if (use.held && !pattern.independent) {
          links += std::exchange(last_user[folding.links.class_of[use.link]], index) != index ? 1 : 0;
        }
      }
    }
    const int rank = channel.ranks.front();
    const std::optional<int> port = setup.exchanges.of_rank(rank).find({channel.communicator});
    if (leaves_domain && port) {
      coupled += links;
      flows += static_cast<double>(setup.program_of(rank).steps_on_port[*port]) * setup.steps_of(rank);
    }
  }
  const ExactLimits most =
      has_all_to_all_between_domains(setup.channels) ? limits_for_all_to_all : usual_limits;
  return flows * coupled > most.work || steps_to_replay(setup, folding.ranks) > most.steps;
}

void release_unlikely_links(Channels& channels, const topology::Router& router) {
  const auto has_all_to_all = [](const Channel& channel) {
    return std::ranges::any_of(channel.patterns, &Pattern::independent);
  };
  if (std::ranges::none_of(channels.all, has_all_to_all)) {
    return;
  }
  for_each_crowd(channels, [&](int channel, size_t pattern, const std::vector<Seconds>& crowded) {
    using topology::LinkRole;
    for (const LinkRole role : {LinkRole::ScaleUp, LinkRole::Nic, LinkRole::Fabric}) {
      release(channels.all[channel].patterns[pattern], role, crowded, router);
    }
  });
}

Seconds rounded_start(Seconds start, Seconds duration, Seconds now) {
  // Powers of two, so that the grid of a long flow is part of the grid of a short one.
  const double spacing = std::ldexp(1, std::ilogb(duration.value * grid_share));
  const double nearest = std::round(start.value / spacing) * spacing;
  return std::max(Seconds{nearest}, now);
}

}  // namespace lockstep::sim
