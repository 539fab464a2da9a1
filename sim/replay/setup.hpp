// What a replay is made of, before any folding.
#pragma once

#include <vector>

#include "sim/machine/machine.hpp"
#include "sim/replay/channels.hpp"
#include "sim/replay/program.hpp"

namespace lockstep::sim {

struct ReplaySetup {
  const workloads::Trace& trace;
  const Machine& machine;
  const Exchanges& exchanges;
  const Channels& channels;
  /// Indexed as Exchanges::programs.
  const std::vector<Program>& programs;
  /// From slowdowns_beyond_pace.
  std::vector<double> slowdown_of_rank;
  /// About how many steps each rank will run. Empty if all run one.
  std::vector<double> steps_of_rank = {};

  double steps_of(int rank) const { return steps_of_rank.empty() ? 1 : steps_of_rank[rank]; }
  const Program& program_of(int rank) const { return programs[exchanges.program_of_rank[rank]]; }

  /// How many transfers the channel's first rank makes through it in a step.
  size_t transfers_on(const Channel& channel) const {
    const int rank = channel.ranks.front();
    const std::optional<int> port = exchanges.of_rank(rank).find({channel.communicator});
    return port ? program_of(rank).steps_on_port[*port] : 0;
  }
  bool is_pair(const Channel& channel) const { return trace.communicators[channel.communicator].pairs; }

  /// The factor on a rank's kernels that have this load.
  double scale(int rank, int load) const {
    return slowdown_of_rank[rank] * (load == Program::none ? 1 : trace.loads[load].of_rank[rank]);
  }
};

}  // namespace lockstep::sim
