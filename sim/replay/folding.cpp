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

void add_link_edges(const workloads::Trace& trace, const Channels& channels, const Neighbourhoods& graph) {
  // A weight's hash leaves its highest 20 bits clear.
  constexpr int weight_bits = 44;
  const int first_link = trace.ranks() + static_cast<int>(channels.all.size());
  int vertex = trace.ranks();
  for (const Channel& channel : channels.all) {
    for (std::uint64_t pattern = 0; pattern < channel.patterns.size(); ++pattern) {
      for (const Pattern::Use& use : channel.patterns[pattern].uses) {
        graph.add({vertex, first_link + use.link,
                   (2 * pattern + (use.held ? 1 : 0)) << weight_bits | hash_of(use.weight)});
      }
    }
    ++vertex;
  }
}

/// The vertices are the ranks, then the channels, then the links.
Folding split_by_kind(std::span<const int> classes, size_t ranks, size_t channels) {
  return {partition_of(classes.first(ranks)), partition_of(classes.subspan(ranks, channels)),
          partition_of(classes.subspan(ranks + channels))};
}

}  // namespace

Partition partition_of(std::span<const int> classes) {
  Partition partition;
  for (const int each : classes) {
    const int number = each - classes.front();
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

void add_membership_edges(const workloads::Trace& trace, const Channels& channels,
                          const Neighbourhoods& graph) {
  constexpr std::array labels = {mix(RankVertex, 0), mix(RankVertex, 1)};
  int vertex = trace.ranks();
  for (const Channel& channel : channels.all) {
    const bool pair = trace.communicators[channel.communicator].pairs;
    for (size_t position = 0; position < channel.ranks.size(); ++position) {
      graph.add({channel.ranks[position], vertex, labels[pair ? position : 0]});
    }
    ++vertex;
  }
}

Folding fold(const workloads::Trace& trace, const Machine& machine, const Channels& channels) {
  const std::vector<topology::Link>& links = machine.router->links();
  std::vector<std::uint64_t> colours;
  colours.reserve(trace.ranks() + channels.all.size() + links.size());
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    colours.push_back(rank_colour(trace, machine, rank));
  }
  std::ranges::transform(channels.all, std::back_inserter(colours), channel_colour);
  for (size_t link = 0; link < links.size(); ++link) {
    const std::uint64_t stage = mix(LinkVertex, static_cast<std::uint64_t>(links[link].stage));
    colours.push_back(mix(stage, hash_of(channels.capacities[link].value)));
  }
  const auto add_edges = [&](const Neighbourhoods& graph) {
    add_membership_edges(trace, channels, graph);
    add_link_edges(trace, channels, graph);
  };
  return split_by_kind(refine_unlisted(std::move(colours), add_edges), trace.ranks(), channels.all.size());
}

Folding unfolded(const workloads::Trace& trace, const Channels& channels) {
  std::vector<int> classes(trace.ranks() + channels.all.size() + channels.capacities.size());
  std::iota(classes.begin(), classes.end(), 0);
  return split_by_kind(classes, trace.ranks(), channels.all.size());
}

}  // namespace lockstep::sim
