#include "sim/replay/folding.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "common/random.hpp"
#include "sim/replay/refinement.hpp"

namespace lockstep::sim {

namespace {

enum Vertex : std::uint64_t { RankVertex, ChannelVertex, LinkVertex };

std::uint64_t rank_colour(const workloads::Trace& trace, const Machine& machine, int rank) {
  std::uint64_t colour =
      mix(mix(RankVertex, trace.program_of_rank[rank]), hash_of(machine.slowdown_of_rank[rank]));
  for (const workloads::Load& load : trace.loads) {
    colour = mix(colour, hash_of(load.of_rank[rank]));
  }
  return colour;
}

std::uint64_t channel_colour(const Channel& channel) {
  std::uint64_t colour = mix(mix(ChannelVertex, channel.communicator), channel.repertoire);
  for (const Pattern& pattern : channel.patterns) {
    colour = mix(mix(colour, hash_of(pattern.flow_per_byte)), hash_of(pattern.wire.latency.value));
    colour = mix(colour, hash_of(pattern.wire.long_latency.value));
  }
  return colour;
}

template <class Visit>
void for_each_link_edge(const Channels& channels, Visit visit) {
  // A weight's hash leaves its highest 20 bits clear.
  constexpr int weight_bits = 44;
  for (size_t channel = 0; channel < channels.all.size(); ++channel) {
    for (std::uint64_t number = 0; const Pattern& pattern : channels.all[channel].patterns) {
      for (const Pattern::Use& use : pattern.uses) {
        visit(channel, use.link, (2 * number + (use.held ? 1 : 0)) << weight_bits | hash_of(use.weight));
      }
      ++number;
    }
  }
}

template <class Visit>
void for_each_membership(const workloads::Trace& trace, const Channels& channels, Visit visit) {
  constexpr std::array labels = {mix(RankVertex, 0), mix(RankVertex, 1)};
  for (size_t index = 0; const Channel& channel : channels.all) {
    const bool pair = trace.communicators[channel.communicator].pairs;
    for (size_t position = 0; position < channel.ranks.size(); ++position) {
      visit(index, channel.ranks[position], labels[pair ? position : 0]);
    }
    ++index;
  }
}

template <class Colour>
Colouring colouring_of(size_t vertices, Colour colour) {
  std::vector<std::uint64_t> colours(vertices);
  for (size_t vertex = 0; vertex < vertices; ++vertex) {
    colours[vertex] = colour(vertex);
  }
  return Colouring(std::move(colours));
}

/// Splits classes until the ranks of each are in alike channels, and the channels of each have alike ranks.
void refine_by_membership(const workloads::Trace& trace, const Channels& channels, Colouring& of_ranks,
                          Colouring& of_channels) {
  for (int round = 0; round < most_refining_rounds; ++round) {
    for_each_membership(trace, channels, [&](size_t channel, int rank, std::uint64_t label) {
      of_channels.tell(channel, of_ranks[rank], label);
    });
    of_channels.split();
    for_each_membership(trace, channels, [&](size_t channel, int rank, std::uint64_t label) {
      of_ranks.tell(rank, of_channels[channel], label);
    });
    if (!of_ranks.split()) {
      return;
    }
  }
  of_ranks.shatter();
  of_channels.shatter();
}

/// A rank that was left out has heard from none of its rail's channels, and joins its stand-in.
Partition partition_of_ranks(const Colouring& of_ranks, const Channels& channels) {
  const auto colour = [&](size_t rank) { return of_ranks[channels.rails.stand_in(static_cast<int>(rank))]; };
  return partition_of(colouring_of(of_ranks.classes().size(), colour).classes());
}

Partition singletons(size_t members) {
  std::vector<int> classes(members);
  std::iota(classes.begin(), classes.end(), 0);
  return partition_of(classes);
}

}  // namespace

Partition partition_of(std::span<const int> classes) {
  Partition partition;
  partition.class_of.reserve(classes.size());
  for (const int number : classes) {
    if (number == partition.classes()) {
      partition.first_member.push_back(static_cast<int>(partition.class_of.size()));
      partition.size.push_back(0);
    }
    partition.class_of.push_back(number);
    ++partition.size[number];
  }
  return partition;
}

std::vector<std::vector<int>> members_of(const Partition& partition) {
  std::vector<std::vector<int>> members(partition.classes());
  for (int member = 0; member < std::ssize(partition.class_of); ++member) {
    members[partition.class_of[member]].push_back(member);
  }
  return members;
}

Folding fold(const workloads::Trace& trace, const Machine& machine, const Channels& channels) {
  const std::vector<topology::Link>& links = machine.router->links();
  Colouring of_ranks = colouring_of(
      trace.ranks(), [&](size_t rank) { return rank_colour(trace, machine, static_cast<int>(rank)); });
  Colouring of_channels = colouring_of(channels.all.size(),
                                       [&](size_t channel) { return channel_colour(channels.all[channel]); });
  Colouring of_links = colouring_of(links.size(), [&](size_t link) {
    const std::uint64_t stage = mix(LinkVertex, static_cast<std::uint64_t>(links[link].stage));
    return mix(stage, hash_of(channels.capacities[link].value));
  });
  // Most edges lead to links, so they are visited only once the others have nothing more to tell.
  for (int round = 0; round < most_refining_rounds; ++round) {
    refine_by_membership(trace, channels, of_ranks, of_channels);
    for_each_link_edge(channels, [&](size_t channel, int link, std::uint64_t label) {
      of_links.tell(link, of_channels[channel], label);
    });
    if (of_links.split() || round == 0) {
      for_each_link_edge(channels, [&](size_t channel, int link, std::uint64_t label) {
        of_channels.tell(channel, of_links[link], label);
      });
    }
    if (!of_channels.split()) {
      return {partition_of_ranks(of_ranks, channels), partition_of(of_channels.classes()),
              partition_of(of_links.classes())};
    }
  }
  return unfolded(trace, channels);
}

Folding fold_by_membership(const workloads::Trace& trace, const Channels& channels,
                           std::vector<std::uint64_t> colours) {
  Colouring of_ranks(std::move(colours));
  Colouring of_channels = colouring_of(channels.all.size(), [&](size_t channel) {
    return mix(mix(channels.all[channel].communicator), channels.all[channel].repertoire);
  });
  refine_by_membership(trace, channels, of_ranks, of_channels);
  return {partition_of_ranks(of_ranks, channels), partition_of(of_channels.classes())};
}

Folding unfolded(const workloads::Trace& trace, const Channels& channels) {
  return {singletons(trace.ranks()), singletons(channels.all.size()), singletons(channels.capacities.size())};
}

}  // namespace lockstep::sim
