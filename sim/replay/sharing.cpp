#include "sim/replay/sharing.hpp"

#include <algorithm>
#include <boost/container/flat_map.hpp>
#include <cmath>
#include <utility>

#include "topology/routing/router.hpp"

namespace lockstep::sim {

Sharing::Sharing(Flows& flows, std::vector<int> stages, int channels, bool pauses, Listener listener)
    : flows_(flows),
      stages_(std::move(stages)),
      pauses_(pauses),
      listener_(std::move(listener)),
      transfers_(channels),
      crowds_(stages_.size()),
      found_in_search_(pauses ? stages_.size() : 0) {
  flows_.before_moving_on([this] { settle(); });
}

void Sharing::start(int channel, const Footprint& footprint, Bytes size, ByteRate limit) {
  Transfer& transfer = transfers_[channel];
  transfer.footprint = &footprint;
  transfer.size = size;
  transfer.limit = limit;
  for (const Footprint::Contact& contact : footprint.contacts) {
    Crowd& crowd = crowds_[contact.link];
    crowd.members.push_back({channel, contact.queues});
    crowd.connections += contact.connections;
    if (crowd.members.size() > 1 && (contact.connections > 0 || contact.queues)) {
      note_change(contact.link);
    }
  }
  outdate(channel);
}

void Sharing::note_change(int link) {
  if (!std::exchange(crowds_[link].changed, true)) {
    changed_links_.push_back(link);
  }
}

void Sharing::outdate(int channel) {
  if (!std::exchange(transfers_[channel].outdated, true)) {
    outdated_channels_.push_back(channel);
  }
}

void Sharing::settle() {
  for (const int link : changed_links_) {
    crowds_[link].changed = false;
    for (const Crowd::Member& member : crowds_[link].members) {
      outdate(member.channel);
    }
  }
  for (const int channel : outdated_channels_) {
    transfers_[channel].outdated = false;
    share_out(channel);
  }
  changed_links_.clear();
  outdated_channels_.clear();
}

/// Starts a transfer's flows, or gives the running ones their present shares.
void Sharing::share_out(int channel) {
  Transfer& transfer = transfers_[channel];
  const Footprint& footprint = *transfer.footprint;
  double at_fullest_nic = footprint.connections;
  for (const Footprint::Contact& contact : footprint.contacts) {
    at_fullest_nic =
        std::max(at_fullest_nic, contact.connections > 0 ? crowds_[contact.link].connections : 0);
  }
  const std::span<const Flows::Use> held = footprint.held;
  const bool is_new = transfer.flows.empty();
  if (is_new) {
    transfer.flows_left = footprint.independent ? held.size() : 1;
    transfer.flows.resize(transfer.flows_left);
  }
  for (int flow = 0; flow < std::ssize(transfer.flows); ++flow) {
    if (!is_new && transfer.flows[flow] == nullptr) {
      continue;
    }
    const std::span<const Flows::Use> uses = footprint.independent ? held.subspan(flow, 1) : held;
    const bool stays_inside = footprint.independent ? stages_[uses.front().link] == topology::Link::no_stage
                                                    : footprint.contacts.empty();
    Flows::Share share{
        footprint.precedence * footprint.connections / (stays_inside ? 1 : std::sqrt(at_fullest_nic)),
        pauses_ ? pausers_of(channel, uses) : std::vector<int>{}};
    if (is_new) {
      // The watched links follow the first flow, which has the tightest link.
      const Flows::Route route{uses, flow == 0 ? footprint.watched : std::span<const Flows::Use>{},
                               footprint.identity + flow};
      transfer.flows[flow] = flows_.start(route, transfer.size, transfer.limit, std::move(share),
                                          [this, channel, flow] { end_flow(channel, flow); });
    } else {
      flows_.change_share(transfer.flows[flow], std::move(share));
    }
  }
}

/// The bottlenecks that lie ahead of the traffic which queues on these links.
std::vector<int> Sharing::pausers_of(int channel, std::span<const Flows::Use> uses) {
  boost::container::flat_map<int, int> earliest_meeting;
  for (const Flows::Use& use : uses) {
    for (const Crowd::Member& other : crowds_[use.link].members) {
      // A flow over all of a transfer's links is already held by their bottlenecks.
      if (other.queues && (other.channel != channel || transfers_[channel].footprint->independent)) {
        int& stage = earliest_meeting.try_emplace(other.channel, stages_[use.link]).first->second;
        stage = std::min(stage, stages_[use.link]);
      }
    }
  }
  std::vector<int> links;
  ++searches_;
  for (const auto& [other, stage] : earliest_meeting) {
    for (const int link : transfers_[other].footprint->bottlenecks) {
      if (stages_[link] > stage && std::exchange(found_in_search_[link], searches_) != searches_) {
        links.push_back(link);
      }
    }
  }
  return links;
}

void Sharing::end_flow(int channel, int flow) {
  Transfer& transfer = transfers_[channel];
  transfer.flows[flow] = nullptr;
  if (--transfer.flows_left > 0) {
    return;
  }
  for (const Footprint::Contact& contact : transfer.footprint->contacts) {
    Crowd& crowd = crowds_[contact.link];
    std::erase_if(crowd.members, [&](const Crowd::Member& member) { return member.channel == channel; });
    crowd.connections = crowd.members.empty() ? 0 : crowd.connections - contact.connections;
    if (!crowd.members.empty() && (contact.connections > 0 || contact.queues)) {
      note_change(contact.link);
    }
  }
  transfer.flows.clear();
  listener_(channel);
}

}  // namespace lockstep::sim
