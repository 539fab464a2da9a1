#include "sim/replay/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/special_functions.hpp"
#include "common/text.hpp"
#include "sim/replay/approximation.hpp"
#include "sim/replay/gangs.hpp"
#include "sim/replay/pricing.hpp"
#include "sim/replay/ranks.hpp"

namespace lockstep::sim {

namespace {

void check_ranks(const workloads::Trace& trace, const Machine& machine, const ReplayOptions& options) {
  if (trace.ranks() > std::ssize(machine.gpu_of_rank)) {
    throw InputError(fmt::format("cluster.gpus: the trace has {} ranks, but the job only {} GPUs; raise it",
                                 with_commas(trace.ranks()), with_commas(machine.cluster.gpus)));
  }
  for (const int rank : options.recorded_ranks) {
    if (rank < 0 || rank >= trace.ranks()) {
      throw InputError(
          fmt::format("rank {} cannot be recorded: the ranks are 0 to {}", rank, trace.ranks() - 1));
    }
  }
}

platforms::Tuning tuning_of(const Machine& machine, bool in_job) {
  platforms::Tuning tuning = platforms::tuning_for(machine.software, machine.cluster.gpu);
  if (!in_job) {
    tuning.scale_up_efficiency = 1;
    tuning.network_efficiency = 1;
    tuning.collective_overhead = {};
  }
  return tuning;
}

/// Each step of each replayed rank takes about a fifth of a microsecond.
void check_size(const ReplaySetup& setup, const Folding& folding) {
  constexpr double most_steps = 1e9;
  const double steps = steps_to_replay(setup, folding);
  if (steps > most_steps) {
    throw InputError(fmt::format(
        "{} ranks would be replayed one by one, with {} operations, and the limit is {}; use fewer GPUs or "
        "micro-batches, or let ranks fold: jitter, ECMP, random placement and --no-fold each set them apart",
        with_commas(folding.ranks.classes()), abbreviated(steps), abbreviated(most_steps)));
  }
}

void note_algorithms(const ReplaySetup& setup, Replay& result) {
  std::set<Algorithm> used;
  for (const AlgorithmTable& table : setup.channels.repertoires) {
    for (const AlgorithmTable::Entry& entry : table.entries) {
      const Algorithm algorithm = entry.choice.algorithm->name;
      const Exchange& exchange = setup.exchanges.all[entry.exchange];
      used.insert(algorithm);
      if (!setup.trace.communicators[exchange.communicator].pairs) {
        result.algorithm_uses.insert({setup.exchanges.purposes[entry.exchange], exchange.kind, algorithm});
      }
    }
  }
  result.algorithms = {used.begin(), used.end()};
}

}  // namespace

void Breakdown::add(const Breakdown& other, double weight) {
  for (size_t purpose = 0; purpose < busy.size(); ++purpose) {
    busy[purpose] += other.busy[purpose] * weight;
  }
  bubble += other.bubble * weight;
  wait += other.wait * weight;
  wait_for_slowest += other.wait_for_slowest * weight;
  wait_for_host += other.wait_for_host * weight;
  between_sites += other.between_sites * weight;
}

double pace_of_slowest(double spread, int ranks) {
  // The expected maximum of n standard normals is close to their quantile at (n - 3/8) / (n + 1/4) (Blom,
  // 1958).
  return ranks > 1 ? 1 + spread * normal_quantile((ranks - 0.375) / (ranks + 0.25)) : 1;
}

double pace_of_slowest(const Machine& machine, const workloads::Trace& trace) {
  const auto is_modelled = [](const workloads::Operation& operation) {
    const auto* compute = std::get_if<workloads::Compute>(&operation.action);
    return compute != nullptr && !std::holds_alternative<Timed>(compute->kernel);
  };
  const bool any_modelled = std::ranges::any_of(trace.blocks, [&](const workloads::Block& block) {
    return std::ranges::any_of(block.operations, is_modelled);
  });
  const double spread = platforms::tuning_for(machine.software, machine.cluster.gpu).speed_spread;
  return any_modelled ? pace_of_slowest(spread, trace.ranks()) : 1;
}

std::vector<double> slowdowns_beyond_pace(const Machine& machine, const workloads::Trace& trace) {
  const double pace = pace_of_slowest(machine, trace);
  std::vector<double> slowdowns = machine.slowdown_of_rank;
  for (size_t rank = 0; rank < machine.jitter_of_rank.size() && pace > 1; ++rank) {
    slowdowns[rank] /= std::min(machine.jitter_of_rank[rank], pace);
  }
  return slowdowns;
}

Replay replay(const workloads::Trace& trace, Machine& machine, const ReplayOptions& options) {
  workloads::check(trace);
  check_ranks(trace, machine, options);
  const platforms::Tuning tuning = tuning_of(machine, options.in_job);
  const Protocol protocol(machine.cluster, tuning);

  const Exchanges exchanges(trace);
  Channels channels = lay_channels(trace, exchanges, machine, protocol,
                                   {options.algorithm, options.background_per_nic, options.progress});
  const std::vector<Program> programs =
      compile_programs(trace, machine, tuning, exchanges, channels, options.recorded_ranks);
  const ReplaySetup setup{trace,    machine,  exchanges,
                          channels, programs, slowdowns_beyond_pace(machine, trace)};

  // The folded size decides even for a replay that does not fold, so that both give one answer.
  Folding folding = fold(trace, machine, channels);
  const bool approximate = options.approximate ? *options.approximate : needs_approximation(setup, folding);
  if (approximate) {
    release_unlikely_links(channels, *machine.router);
    folding = fold_gangs(setup, folding);
  }
  if (!options.fold && approximate) {
    folding.ranks = unfolded(trace, channels).ranks;
  } else if (!options.fold) {
    folding = unfolded(trace, channels);
  }
  check_size(setup, folding);

  FoldedNetwork network(exchanges, channels, folding, *machine.router, protocol, approximate);
  Replay result = run_ranks(setup, folding, network, options);
  result.links = network.link_use();
  note_algorithms(setup, result);
  result.approximate = approximate;
  return result;
}

}  // namespace lockstep::sim
