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

/// Splits classes until the ranks of each are in alike channels, and the channels of each have alike ranks.
void refine_by_membership(const workloads::Trace& trace, const Channels& channels, Colouring& of_ranks,
                          Colouring& of_channels);

struct Folding {
  Partition ranks;
  Partition channels;
  Partition links;
  /// Under the approximation, the ranks that run at the pace of the slowest among them. Each class lies in
  /// one.
  std::optional<Partition> paces;
};

Folding fold(const workloads::Trace& trace, const Machine& machine, const Channels& channels);

/// A class for each member.
Folding unfolded(const workloads::Trace& trace, const Channels& channels);

}  // namespace lockstep::sim
