#include "sim/replay/folded_network.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/replay/footprint.hpp"
#include "sim/replay/joint_patterns.hpp"
#include "sim/replay/pricing.hpp"

namespace lockstep::sim {

namespace {

/// Adds a link for each class, and returns their stages. Sharing needs the links to be there when it is made.
std::vector<int> add_links(Flows& flows, const Partition& links, const Channels& channels,
                           const topology::Router& router) {
  std::vector<int> stages;
  for (const int link : links.first_member) {
    stages.push_back(router.links()[link].stage);
    // A link that is exactly as full as the one before it must pause nothing, so each stage is a shade wider.
    const double shade = channels.pauses ? 1e-7 * std::max(0, stages.back()) : 0;
    flows.add_link(channels.capacities[link] * (1 + shade));
  }
  return stages;
}

}  // namespace

FoldedNetwork::FoldedNetwork(const Exchanges& exchanges, const Channels& channels, const Folding& folding,
                             const topology::Router& router, std::span<const JobTraffic> jobs,
                             bool approximate)
    : laid_(channels),
      folding_(folding),
      is_approximate_(approximate),
      sharing_(flows_, add_links(flows_, folding.links, channels, router), folding.flows().classes(),
               channels.pauses, [this](int channel) { end_transfer(channel); }),
      channels_(folding.flows().classes()) {
  const std::vector<std::vector<int>> members = members_of(folding.flows());
  JointPatterns joint(channels);
  for (int index = 0; index < folding.flows().classes(); ++index) {
    const Channel& channel = channels.all[folding.flows().first_member[index]];
    const JobTraffic& job = jobs[channels.algorithms_of(channel).job];
    for (size_t number = 0; number < channel.patterns.size(); ++number) {
      const Pattern& pattern = joint.of(members[index], number);
      channels_[index].routes.push_back(
          {footprint_of(members[index], number, pattern, channels, folding.links, router.links()),
           pattern.wire, pattern.flow_per_byte});
      channels_[index].routes.back().precedence = job.precedence;
    }
    for (const AlgorithmTable::Entry& entry : channels.algorithms_of(channel).entries) {
      const Route& route = channels_[index].routes[entry.pattern];
      const Exchange& exchange = exchanges.all[entry.exchange];
      const Timing timing = timing_of(exchange, entry.choice, channel, route.wire, job.protocol);
      const double volume = exchange.bytes.value * entry.choice.schedule.volume;
      const Bytes size{timing.streaming.value > 0 ? volume * route.flow_per_byte : 0};
      Transfer& transfer = channels_[index].transfers.emplace_back(
          Transfer{entry.exchange, entry.pattern, timing.delay, size});
      if (size.value > 0) {
        const auto [link, weight] = route.held.front();
        transfer.limit = size / timing.streaming;
        transfer.lone_time =
            std::max(timing.streaming, size * weight / channels.capacities[folding.links.first_member[link]]);
      }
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

FoldedNetwork::Transfer& FoldedNetwork::transfer_of(int channel, int exchange) {
  return *std::ranges::lower_bound(channels_[channel].transfers, exchange, {}, &Transfer::exchange);
}

std::vector<std::pair<int, Seconds>> FoldedNetwork::undisturbed_times(int channel) const {
  std::vector<std::pair<int, Seconds>> times;
  if (channels_[channel].uncontended) {
    for (const Transfer& transfer : channels_[channel].transfers) {
      times.emplace_back(transfer.exchange, transfer.delay + transfer.lone_time);
    }
  }
  return times;
}

std::optional<Seconds> FoldedNetwork::transfer(int channel, int exchange, Seconds start) {
  ChannelClass& state = channels_[channel];
  Transfer& transfer = transfer_of(channel, exchange);
  const Seconds first_byte = start + transfer.delay;
  ++transfer.times;
  if (state.uncontended || transfer.size.value == 0) {
    return first_byte + transfer.lone_time;
  }
  if (sampling_) {
    const std::span<const Flows::Use> uses = state.routes[transfer.route].held;
    const bool is_frequent = sampling_->is_frequent[channel];
    state.is_typical = is_frequent && !rare_traffic_.crosses_any(uses);
    if (state.is_typical && transfer.typical_time && !sampling_->is_in_window(first_byte)) {
      return first_byte + *transfer.typical_time;
    }
    if (!is_frequent) {
      rare_traffic_.add(uses);
    }
  }
  // A member of a loose gang may have been ready before the clock's time.
  const Seconds on_clock = is_approximate_ ? std::max(first_byte, flows_.now()) : first_byte;
  ++under_way_;
  state.current = &transfer;
  state.on_clock = on_clock;
  state.shift = on_clock - first_byte;
  flows_.at(on_clock, [this, channel] {
    const Transfer& current = *channels_[channel].current;
    sharing_.start(channel, channels_[channel].routes[current.route], current.size, current.limit);
  });
  return std::nullopt;
}

void FoldedNetwork::end_transfer(int channel) {
  ChannelClass& state = channels_[channel];
  if (state.is_typical) {
    state.current->typical_time = flows_.now() - state.on_clock;
  } else if (sampling_ && !sampling_->is_frequent[channel]) {
    rare_traffic_.remove(state.routes[state.current->route].held);
  }
  --under_way_;
  listener_(channel, flows_.now() - state.shift);
}

void FoldedNetwork::sample(Sampling sampling) {
  sampling_ = std::move(sampling);
  rare_traffic_ = TrafficCount(folding_.links.classes());
}

void FoldedNetwork::run(Listener listener) {
  listener_ = std::move(listener);
  flows_.run();
}

std::vector<ByteRate> FoldedNetwork::peaks() const {
  std::vector<ByteRate> peaks(folding_.links.classes());
  for (int link = 0; link < std::ssize(peaks); ++link) {
    peaks[link] = flows_.peak(link);
  }
  for (const ChannelClass& channel : channels_) {
    for (const Transfer& transfer : channel.transfers) {
      // The solver never sees an uncontended transfer.
      if (!channel.uncontended || transfer.times * transfer.size.value == 0) {
        continue;
      }
      for (const auto* uses :
           {&channel.routes[transfer.route].held, &channel.routes[transfer.route].watched}) {
        for (const auto& [link, weight] : *uses) {
          peaks[link] = std::max(peaks[link], transfer.size / transfer.lone_time * weight);
        }
      }
    }
  }
  return peaks;
}

std::vector<LinkUse> FoldedNetwork::link_use() const {
  const std::vector<int>& class_of = folding_.links.class_of;
  std::vector<LinkUse> links(class_of.size());
  for (size_t channel = 0; channel < laid_.all.size(); ++channel) {
    const ChannelClass& state = channels_[folding_.flows().class_of[channel]];
    for (int index = 0; index < std::ssize(state.routes); ++index) {
      const Pattern& pattern = laid_.all[channel].patterns[index];
      Bytes carried;
      for (const Transfer& transfer : state.transfers) {
        carried += transfer.route == index ? transfer.size * transfer.times : Bytes{};
      }
      carried = carried * (pattern.flow_per_byte / state.routes[index].flow_per_byte);
      for (const Pattern::Use& use : pattern.uses) {
        links[use.link].bytes += carried * use.weight;
      }
    }
  }
  // A class has the peak of its busiest link. The others have theirs in proportion to their bytes.
  std::vector<Bytes> most(folding_.links.classes());
  for (size_t link = 0; link < links.size(); ++link) {
    most[class_of[link]] = std::max(most[class_of[link]], links[link].bytes);
  }
  const std::vector<ByteRate> peak_of_class = peaks();
  for (size_t link = 0; link < links.size(); ++link) {
    if (links[link].bytes.value > 0) {
      links[link].peak = peak_of_class[class_of[link]] * (links[link].bytes / most[class_of[link]]);
    }
  }
  laid_.rails.copy_to_twins(links);
  return links;
}

}  // namespace lockstep::sim
