#include "sim/replay/approximation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lockstep::sim {

namespace {

/// The largest job whose exact replay has some cost.
struct ExactLimits {
  /// Flows times the links that they may be coupled to.
  double work = 0;
  double steps = 0;
};

constexpr ExactLimits usual_limits = {5e8, 1e7};
/// Under uneven experts, or NCCL's all-to-all between domains, the members of a gang keep in step less well.
constexpr ExactLimits limits_for_loose_gangs = {5e10, 3e7};
constexpr ExactLimits bearable_limits = {1e11, 1e8};
/// Of each role.
constexpr size_t links_held = 8;
/// The grid's spacing is at most this share of a flow's duration.
constexpr double grid_share = 1.0 / 16;

/// Holds the links of one role that have the most competition. Only an all-to-all has a flow for each.
void release(Pattern& pattern, topology::LinkRole role, const std::vector<double>& pressure,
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
    return pressure[a->link] > pressure[b->link];
  });
  for (size_t index = links_held; index < uses.size(); ++index) {
    uses[index]->held = false;
  }
}

}  // namespace

double steps_to_replay(const ReplaySetup& setup, const Folding& folding) {
  double steps = 0;
  for (const int rank : folding.ranks.first_member) {
    for (const Program::Stream& stream : setup.program_of(rank).streams) {
      steps += static_cast<double>(stream.steps.size()) * setup.steps_of(rank);
    }
  }
  return steps;
}

ExactCost exact_cost(const ReplaySetup& setup, const Folding& folding) {
  double flows = 0;
  double coupled = 0;
  std::vector<int> last_user(folding.links.classes(), -1);
  bool is_loose = !setup.trace.loads.empty();
  for (const int index : folding.channels.first_member) {
    const Channel& channel = setup.channels.all[index];
    int links = 0;
    bool leaves_domain = false;
    for (const Pattern& pattern : channel.patterns) {
      leaves_domain = leaves_domain || pattern.wire.nic.value > 0;
      is_loose = is_loose || (pattern.independent && pattern.wire.nic.value > 0);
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
  const double steps = steps_to_replay(setup, folding);
  const auto is_within = [&](const ExactLimits& most) {
    return flows * coupled <= most.work && steps <= most.steps;
  };
  if (is_within(is_loose ? limits_for_loose_gangs : usual_limits)) {
    return ExactCost::Low;
  }
  return is_within(bearable_limits) ? ExactCost::Bearable : ExactCost::High;
}

void release_unlikely_links(Channels& channels, const topology::Router& router) {
  // The groups of one communicator run at about the same time, so their loads on a link add up.
  std::vector<double> pressure(channels.capacities.size());
  for (auto first = channels.all.begin(); first != channels.all.end();) {
    const auto last = std::find_if(first, channels.all.end(), [&](const Channel& other) {
      return other.communicator != first->communicator;
    });
    const auto for_each_pattern = [&](const auto& visit) {
      std::for_each(first, last,
                    [&](Channel& each) { std::for_each(each.patterns.begin(), each.patterns.end(), visit); });
    };
    for_each_pattern([&](const Pattern& pattern) {
      for (const Pattern::Use& use : pattern.uses) {
        pressure[use.link] += use.weight / channels.capacities[use.link].value;
      }
    });
    for_each_pattern([&](Pattern& pattern) {
      using topology::LinkRole;
      for (const LinkRole role : {LinkRole::ScaleUp, LinkRole::Nic, LinkRole::Fabric}) {
        release(pattern, role, pressure, router);
      }
    });
    for_each_pattern([&](const Pattern& pattern) {
      for (const Pattern::Use& use : pattern.uses) {
        pressure[use.link] = 0;
      }
    });
    first = last;
  }
}

Seconds rounded_start(Seconds start, Seconds duration, Seconds now) {
  // Powers of two, so that the grid of a long flow is part of the grid of a short one.
  const double spacing = std::ldexp(1, std::ilogb(duration.value * grid_share));
  const double nearest = std::round(start.value / spacing) * spacing;
  return std::max(Seconds{nearest}, now);
}

}  // namespace lockstep::sim
