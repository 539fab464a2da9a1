// What a trace's operations cost on a machine, for the replay and for the bounds that spare a search its
// work.
#pragma once

#include <vector>

#include "sim/replay/channels.hpp"
#include "sim/replay/program.hpp"

namespace lockstep::sim {

/// The machine's software. Outside a job, it has none of the costs that a framework adds.
platforms::Tuning tuning_of(const Machine& machine, bool in_job);

/// Indexed as Exchanges::programs. `pricing_of` gives all but the estimates, for a rank that runs the
/// program.
std::vector<Program> compile_programs(const workloads::Trace& trace,
                                      const std::function<Pricing(int rank)>& pricing_of,
                                      const Exchanges& exchanges, const Channels& channels,
                                      const std::vector<int>& recorded_ranks, const Progress& progress = {});

/// Indexed as Exchanges::programs. Only the programs of `recorded_ranks` keep their pieces.
std::vector<Program> compile_programs(const workloads::Trace& trace, const Machine& machine,
                                      const platforms::Tuning& tuning, const Exchanges& exchanges,
                                      const Channels& channels, const std::vector<int>& recorded_ranks,
                                      const Progress& progress = {});

/// Of one exchange on a channel, whose pattern has `wire`.
Timing timing_of(const Exchange& exchange, const Choice& choice, const Channel& channel, const Wire& wire,
                 const Protocol& protocol);

/// Each program as its first rank would run it with the network to itself, in the order of those ranks. The
/// steps' durations are then that rank's own, and those of transfers are their whole times.
std::vector<Program> price_alone(const workloads::Trace& trace, Machine& machine,
                                 const platforms::Tuning& tuning);

}  // namespace lockstep::sim
