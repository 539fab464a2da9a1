// Folding: classes of ranks, channels and links that provably behave alike, so that one member of each can
// be replayed for all. Nothing is assumed about the plan: the classes come from the trace and the routes.
//
// Members of a class start alike and have alike neighbours, and max-min sharing has a unique solution, so by
// induction over the events they stay alike for ever.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sim/replay/channels.hpp"
#include "sim/replay/refinement.hpp"

namespace lockstep::sim {

struct Partition {
  /// Classes are numbered in the order of their first members.
  std::vector<int> class_of;
  std::vector<int> first_member;
  std::vector<int> size;

  int classes() const { return static_cast<int>(size.size()); }
};

/// `classes` is numbered in the order of first members.
Partition partition_of(std::span<const int> classes);

/// By class.
std::vector<std::vector<int>> members_of(const Partition& partition);

struct Folding {
  Partition ranks;
  Partition channels;
  Partition links;

  /// What the approximation needs beside those: see gangs.hpp.
  struct Gangs {
    Partition clocks;
    Partition strands;
    Partition flows;
  };
  std::optional<Gangs> gangs;

  /// The ranks that run at the pace of the slowest among them.
  const Partition& clocks() const { return gangs ? gangs->clocks : ranks; }
  /// The channels whose transfers start and end together.
  const Partition& strands() const { return gangs ? gangs->strands : channels; }
  /// The channels that are one flow in the network. Each class is made of strands, and lies in one of
  /// `channels`.
  const Partition& flows() const { return gangs ? gangs->flows : channels; }
};

Folding fold(const workloads::Trace& trace, const Machine& machine, const Channels& channels);

/// Leaves out the links. Ranks start with `colours`, and channels with their algorithms.
Folding fold_by_membership(const workloads::Trace& trace, const Channels& channels,
                           std::vector<std::uint64_t> colours);

/// A class for each member.
Folding unfolded(const workloads::Trace& trace, const Channels& channels);

}  // namespace lockstep::sim
