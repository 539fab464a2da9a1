#include "sim/replay/folded_network.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "sim/replay/approximation.hpp"
#include "sim/replay/footprint.hpp"

namespace lockstep::sim {

namespace {

std::vector<int> stages_of(const Partition& links, const topology::Router& router) {
  std::vector<int> stages;
  for (const int link : links.first_member) {
    stages.push_back(router.links()[link].stage);
  }
  return stages;
}

}  // namespace

FoldedNetwork::FoldedNetwork(const Exchanges& exchanges, const Channels& channels, const Folding& folding,
                             const topology::Router& router, const Protocol& protocol, bool approximate)
    : folding_(folding),
      round_starts_(approximate),
      flows_(approximate ? unshared_tail : 0),
      sharing_(
          flows_, stages_of(folding.links, router), folding.channels.classes(),
          [this](int channel, Seconds arrival) { listener_(channel, arrival - channels_[channel].shift); }),
      channels_(folding.channels.classes()) {
  for (const int link : folding.links.first_member) {
    // A link that is exactly as full as the one before it must pause nothing, so each stage is a shade wider.
    const double shade = channels.pauses ? 1e-7 * std::max(0, router.links()[link].stage) : 0;
    flows_.add_link(channels.capacities[link] * (1 + shade));
  }
  for (int index = 0; index < folding.channels.classes(); ++index) {
    const Channel& channel = channels.all[folding.channels.first_member[index]];
    for (const Pattern& pattern : channel.patterns) {
      Route& route = channels_[index].routes.emplace_back(Route{footprint_of(
          channel, pattern, folding.channels.size[index], channels, folding.links, router.links())});
      route.uncontended_rate =
          route.held.empty() ? ByteRate{std::numeric_limits<double>::max()}
                             : channels.capacities[folding.links.first_member[route.held.front().link]] /
                                   route.held.front().weight;
    }
    const auto ranks = static_cast<int>(channel.ranks.size());
    for (const AlgorithmTable::Entry& entry : channels.algorithms_of(channel).entries) {
      const Pattern& pattern = channel.patterns[entry.pattern];
      const Bytes buffer = exchanges.all[entry.exchange].bytes;
      const double volume = buffer.value * entry.choice.schedule.volume;
      const Wire wire = {pattern.wire.scale_up * volume, pattern.wire.nic * volume, pattern.wire.latency};
      const Timing timing = ranks > 1 ? protocol.time(entry.choice.schedule, ranks, buffer, wire) : Timing{};
      const Bytes size{timing.streaming.value > 0 ? volume * pattern.flow_per_byte : 0};
      channels_[index].transfers.push_back({entry.exchange, entry.pattern, timing.delay, size,
                                            size.value > 0 ? size / timing.streaming : ByteRate{}});
    }
  }
  mark_uncontended(router);
}

void FoldedNetwork::mark_uncontended(const topology::Router& router) {
  constexpr int unused = -1;
  constexpr int shared = -2;
  std::vector<int> user(folding_.links.classes(), unused);
  const auto for_each_link = [&](int channel, const auto& visit) {
    for (const Route& route : channels_[channel].routes) {
      for (const auto* uses : {&route.held, &route.watched}) {
        std::for_each(uses->begin(), uses->end(), [&](const Flows::Use& use) { visit(use.link); });
      }
    }
  };
  for (int channel = 0; channel < std::ssize(channels_); ++channel) {
    for_each_link(channel, [&](int link) {
      const bool inside =
          router.links()[folding_.links.first_member[link]].role == topology::LinkRole::ScaleUp;
      user[link] = inside && (user[link] == unused || user[link] == channel) ? channel : shared;
    });
  }
  for (int channel = 0; channel < std::ssize(channels_); ++channel) {
    bool& uncontended = channels_[channel].uncontended = true;
    for_each_link(channel, [&](int link) { uncontended = uncontended && user[link] == channel; });
  }
}

std::optional<Seconds> FoldedNetwork::transfer(int channel, int exchange, Seconds start) {
  ChannelClass& state = channels_[channel];
  const Transfer& transfer =
      *std::lower_bound(state.transfers.begin(), state.transfers.end(), exchange,
                        [](const Transfer& a, int wanted) { return a.exchange < wanted; });
  Route& route = state.routes[transfer.route];
  route.carried += transfer.size;
  const Seconds first_byte = start + transfer.delay;
  if (transfer.size.value == 0) {
    return first_byte;
  }
  if (state.uncontended) {
    const ByteRate rate = std::min(transfer.limit, route.uncontended_rate);
    route.highest_uncontended_rate = std::max(route.highest_uncontended_rate, rate);
    return first_byte + transfer.size / rate;
  }
  const Seconds on_clock =
      round_starts_ ? rounded_start(first_byte, transfer.size / transfer.limit, flows_.now()) : first_byte;
  state.current = &transfer;
  state.shift = on_clock - first_byte;
  flows_.at(on_clock, [this, channel] {
    const Transfer& current = *channels_[channel].current;
    sharing_.start(channel, channels_[channel].routes[current.route], current.size, current.limit);
  });
  return std::nullopt;
}

void FoldedNetwork::run(Listener listener) {
  listener_ = std::move(listener);
  flows_.run();
}

std::vector<LinkUse> FoldedNetwork::link_use() const {
  std::vector<LinkUse> of_class(folding_.links.classes());
  for (int link = 0; link < std::ssize(of_class); ++link) {
    of_class[link].peak = flows_.peak(link);
  }
  for (const ChannelClass& channel : channels_) {
    for (const Route& route : channel.routes) {
      for (const auto* uses : {&route.held, &route.watched}) {
        for (const auto& [link, weight] : *uses) {
          of_class[link].bytes += route.carried * weight;
          of_class[link].peak = std::max(of_class[link].peak, route.highest_uncontended_rate * weight);
        }
      }
    }
  }
  std::vector<LinkUse> of_link;
  of_link.reserve(folding_.links.class_of.size());
  for (const int link_class : folding_.links.class_of) {
    of_link.push_back(of_class[link_class]);
  }
  return of_link;
}

}  // namespace lockstep::sim
