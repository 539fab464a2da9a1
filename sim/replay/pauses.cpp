#include "sim/replay/pauses.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace lockstep::sim {

bool Pauses::Link::may_fill() const {
  constexpr double rounding = 1e-9;
  return demand >= capacity * (1 - rounding);
}

Pauses::Pauses(const Flows& flows, std::span<const int> stages, int channels)
    : transfers_(channels),
      stale_channels_(channels),
      stale_links_(stages.size()),
      first_meeting_(channels),
      met_(channels),
      found_(stages.size()) {
  for (int link = 0; link < std::ssize(stages); ++link) {
    links_.push_back({flows.capacity(link), stages[link]});
  }
}

void Pauses::start(int channel, const Footprint& footprint, ByteRate limit) {
  transfers_[channel] = {&footprint, limit};
  stale_channels_.add(channel);
  for (const Flows::Use& use : footprint.held) {
    if (links_[use.link].stage != topology::Link::no_stage) {
      links_[use.link].crossing.push_back(channel);
      change_demand(use.link, demand_of(channel, use));
    }
  }
}

void Pauses::end(int channel) {
  set_jams(channel, {});
  for (const Flows::Use& use : transfers_[channel].footprint->held) {
    if (std::erase(links_[use.link].crossing, channel) > 0) {
      change_demand(use.link, demand_of(channel, use) * -1);
    }
  }
  transfers_[channel].footprint = nullptr;
}

ByteRate Pauses::demand_of(int channel, const Flows::Use& use) const {
  const Transfer& transfer = transfers_[channel];
  const Flows::Use& tightest = transfer.footprint->independent ? use : transfer.footprint->held.front();
  return std::min(transfer.limit, links_[tightest.link].capacity / tightest.weight) * use.weight;
}

void Pauses::change_demand(int index, ByteRate change) {
  Link& link = links_[index];
  const bool could_fill = link.may_fill();
  link.demand = link.crossing.empty() ? ByteRate{} : link.demand + change;
  if (link.may_fill() != could_fill) {
    std::ranges::for_each(link.crossing, [&](int other) { stale_channels_.add(other); });
  }
}

void Pauses::set_jams(int channel, std::vector<int> jams) {
  Transfer& transfer = transfers_[channel];
  if (jams == transfer.jams) {
    return;
  }
  transfer.jams = std::move(jams);
  const int last_stage_before = std::exchange(transfer.last_stage, 0);
  for (const int jam : transfer.jams) {
    transfer.last_stage = std::max(transfer.last_stage, links_[jam].stage);
  }
  for (const int queue : transfer.footprint->queues) {
    Link& link = links_[queue];
    if (link.stage < last_stage_before) {
      std::erase(link.queuing, channel);
      stale_links_.add(queue);
    }
    if (link.stage < transfer.last_stage) {
      link.queuing.push_back(channel);
      stale_links_.add(queue);
    }
  }
}

void Pauses::settle(const std::function<void(int channel)>& outdate) {
  stale_channels_.drain([&](int channel) {
    if (const Footprint* footprint = transfers_[channel].footprint; footprint != nullptr) {
      std::vector<int> jams;
      std::ranges::copy_if(footprint->bottlenecks, std::back_inserter(jams),
                           [&](int link) { return links_[link].may_fill(); });
      set_jams(channel, std::move(jams));
    }
  });
  stale_links_.drain([&](int link) { std::ranges::for_each(links_[link].crossing, std::cref(outdate)); });
}

std::vector<int> Pauses::pausers_of(int channel, std::span<const Flows::Use> uses) {
  for (const Flows::Use& use : uses) {
    const Link& link = links_[use.link];
    for (const int other : link.queuing) {
      // A flow over all of a transfer's links is already held by their bottlenecks.
      if (other != channel || transfers_[channel].footprint->independent) {
        first_meeting_[other] = met_.add(other) ? link.stage : std::min(first_meeting_[other], link.stage);
      }
    }
  }
  met_.sort();
  met_.drain([&](int other) {
    for (const int jam : transfers_[other].jams) {
      if (links_[jam].stage > first_meeting_[other]) {
        found_.add(jam);
      }
    }
  });
  std::vector<int> pausers;
  found_.drain([&](int link) { pausers.push_back(link); });
  return pausers;
}

}  // namespace lockstep::sim
