#include "sim/replay/folding.hpp"

#include <bit>
#include <numeric>

#include "common/random.hpp"
#include "sim/replay/refinement.hpp"

namespace lockstep::sim {

namespace {

enum Vertex : std::uint64_t { RankVertex, ChannelVertex, LinkVertex };

/// Rounded to 32 bits of precision, so that sums taken in different orders count as equal.
std::uint64_t hash_of(double number) {
  constexpr int dropped_bits = 20;
  return (std::bit_cast<std::uint64_t>(number) + (1U << (dropped_bits - 1))) >> dropped_bits;
}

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
  }
  return colour;
}

/// `classes` is numbered in the order of first members, from its own first entry on.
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

/// The vertices are the ranks, then the channels, then the links.
Folding split_by_kind(std::span<const int> classes, size_t ranks, size_t channels) {
  return {partition_of(classes.first(ranks)), partition_of(classes.subspan(ranks, channels)),
          partition_of(classes.subspan(ranks + channels))};
}

}  // namespace

Folding fold(const workloads::Trace& trace, const Machine& machine, const Channels& channels) {
  const int first_link = trace.ranks() + static_cast<int>(channels.all.size());
  std::vector<std::uint64_t> colours;
  std::vector<LabelledEdge> edges;
  for (int rank = 0; rank < trace.ranks(); ++rank) {
    colours.push_back(rank_colour(trace, machine, rank));
  }
  for (const Channel& channel : channels.all) {
    const auto vertex = static_cast<int>(colours.size());
    colours.push_back(channel_colour(channel));
    const bool pair = trace.communicators[channel.communicator].pairs;
    for (size_t position = 0; position < channel.ranks.size(); ++position) {
      edges.push_back({channel.ranks[position], vertex, mix(RankVertex, pair ? position : 0)});
    }
    for (size_t pattern = 0; pattern < channel.patterns.size(); ++pattern) {
      for (const Pattern::Use& use : channel.patterns[pattern].uses) {
        edges.push_back(
            {vertex, first_link + use.link, mix(2 * pattern + (use.held ? 1 : 0), hash_of(use.weight))});
      }
    }
  }
  const std::vector<topology::Link>& links = machine.router->links();
  for (size_t link = 0; link < links.size(); ++link) {
    const std::uint64_t stage = mix(LinkVertex, static_cast<std::uint64_t>(links[link].stage));
    colours.push_back(mix(stage, hash_of(channels.capacities[link].value)));
  }
  return split_by_kind(refine(std::move(colours), edges), trace.ranks(), channels.all.size());
}

Folding unfolded(const workloads::Trace& trace, const Channels& channels) {
  std::vector<int> classes(trace.ranks() + channels.all.size() + channels.capacities.size());
  std::iota(classes.begin(), classes.end(), 0);
  return split_by_kind(classes, trace.ranks(), channels.all.size());
}

}  // namespace lockstep::sim
