#include "sim/replay/sharing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "topology/routing/router.hpp"

namespace lockstep::sim {

Sharing::Sharing(Flows& flows, std::vector<int> stages, int channels, bool pauses, Listener listener)
    : flows_(flows),
      stages_(std::move(stages)),
      listener_(std::move(listener)),
      transfers_(channels),
      crowds_(stages_.size()),
      changed_crowds_(stages_.size()),
      outdated_(channels) {
  if (pauses) {
    pauses_.emplace(flows, stages_, channels);
  }
  flows_.before_moving_on([this] { settle(); });
}

void Sharing::start(int channel, const Footprint& footprint, Bytes size, ByteRate limit) {
  Transfer& transfer = transfers_[channel];
  transfer.footprint = &footprint;
  transfer.size = size;
  transfer.limit = limit;
  for (const auto& [link, connections] : footprint.senders) {
    Crowd& crowd = crowds_[link];
    crowd.channels.push_back(channel);
    crowd.connections += connections;
    if (crowd.channels.size() > 1) {
      changed_crowds_.add(link);
    }
  }
  if (pauses_) {
    pauses_->start(channel, footprint, limit);
  }
  outdated_.add(channel);
}

void Sharing::settle() {
  const auto outdate = [&](int channel) { outdated_.add(channel); };
  changed_crowds_.drain([&](int link) { std::ranges::for_each(crowds_[link].channels, outdate); });
  if (pauses_) {
    pauses_->settle(outdate);
  }
  outdated_.drain([&](int channel) { share_out(channel); });
}

/// Starts a transfer's flows, or gives the running ones their present shares.
void Sharing::share_out(int channel) {
  Transfer& transfer = transfers_[channel];
  const Footprint& footprint = *transfer.footprint;
  double at_fullest_nic = footprint.connections;
  for (const Footprint::Sender& sender : footprint.senders) {
    at_fullest_nic = std::max(at_fullest_nic, crowds_[sender.link].connections);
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
                                                    : footprint.senders.empty();
    Flows::Share share{
        footprint.precedence * footprint.connections / (stays_inside ? 1 : std::sqrt(at_fullest_nic)),
        pauses_ ? pauses_->pausers_of(channel, uses) : std::vector<int>{}};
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

void Sharing::end_flow(int channel, int flow) {
  Transfer& transfer = transfers_[channel];
  transfer.flows[flow] = nullptr;
  if (--transfer.flows_left > 0) {
    return;
  }
  for (const auto& [link, connections] : transfer.footprint->senders) {
    Crowd& crowd = crowds_[link];
    std::erase(crowd.channels, channel);
    crowd.connections = crowd.channels.empty() ? 0 : crowd.connections - connections;
    if (!crowd.channels.empty()) {
      changed_crowds_.add(link);
    }
  }
  if (pauses_) {
    pauses_->end(channel);
  }
  transfer.flows.clear();
  listener_(channel);
}

}  // namespace lockstep::sim
