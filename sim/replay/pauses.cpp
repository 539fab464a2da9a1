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
      unsure_(channels),
      changed_(stages.size()),
      first_meeting_(channels),
      met_(channels),
      found_(stages.size()) {
  for (int link = 0; link < std::ssize(stages); ++link) {
    links_.push_back({flows.capacity(link), stages[link]});
  }
}

void Pauses::start(int channel, const Footprint& footprint, ByteRate limit) {
  transfers_[channel] = {&footprint, limit};
  unsure_.add(channel);
  for (const Flows::Use& use : footprint.held) {
    if (links_[use.link].stage != topology::Link::no_stage) {
      links_[use.link].crossing.push_back(channel);
      add_demand(channel, use, 1);
    }
  }
}

void Pauses::end(int channel) {
  set_blocks(channel, {});
  for (const Flows::Use& use : transfers_[channel].footprint->held) {
    if (std::erase(links_[use.link].crossing, channel) > 0) {
      add_demand(channel, use, -1);
    }
  }
  transfers_[channel].footprint = nullptr;
}

void Pauses::add_demand(int channel, const Flows::Use& use, double sign) {
  const Transfer& transfer = transfers_[channel];
  const Flows::Use& tightest = transfer.footprint->independent ? use : transfer.footprint->held.front();
  const ByteRate lone_rate = std::min(transfer.limit, links_[tightest.link].capacity / tightest.weight);
  Link& link = links_[use.link];
  const bool could_fill = link.may_fill();
  link.demand = link.crossing.empty() ? ByteRate{} : link.demand + lone_rate * use.weight * sign;
  if (link.may_fill() != could_fill) {
    std::ranges::for_each(link.crossing, [&](int other) { unsure_.add(other); });
  }
}

void Pauses::set_blocks(int channel, std::vector<int> blocks) {
  Transfer& transfer = transfers_[channel];
  if (blocks == transfer.blocks) {
    return;
  }
  transfer.blocks = std::move(blocks);
  const int last_stage_before = std::exchange(transfer.last_stage, 0);
  for (const int block : transfer.blocks) {
    transfer.last_stage = std::max(transfer.last_stage, links_[block].stage);
  }
  for (const int queue : transfer.footprint->queues) {
    Link& link = links_[queue];
    if (link.stage < last_stage_before) {
      std::erase(link.queuing, channel);
      changed_.add(queue);
    }
    if (link.stage < transfer.last_stage) {
      link.queuing.push_back(channel);
      changed_.add(queue);
    }
  }
}

void Pauses::settle(const std::function<void(int channel)>& outdate) {
  unsure_.drain([&](int channel) {
    if (const Footprint* footprint = transfers_[channel].footprint; footprint != nullptr) {
      std::vector<int> blocks;
      std::ranges::copy_if(footprint->bottlenecks, std::back_inserter(blocks),
                           [&](int link) { return links_[link].may_fill(); });
      set_blocks(channel, std::move(blocks));
    }
  });
  changed_.drain([&](int link) { std::ranges::for_each(links_[link].crossing, std::cref(outdate)); });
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
    for (const int block : transfers_[other].blocks) {
      if (links_[block].stage > first_meeting_[other]) {
        found_.add(block);
      }
    }
  });
  std::vector<int> pausers;
  found_.drain([&](int link) { pausers.push_back(link); });
  return pausers;
}

}  // namespace lockstep::sim
