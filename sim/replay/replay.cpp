#include "sim/replay/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/pace.hpp"
#include "common/special_functions.hpp"
#include "common/text.hpp"
#include "sim/replay/pricing.hpp"
#include "sim/replay/ranks.hpp"
#include "sim/replay/reduction.hpp"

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

void ReplayOptions::begin(const char* part) const {
  if (announce) {
    announce(part);
  }
}

ReplayOptions ReplayOptions::reporting_to(const Progress& portion) const {
  ReplayOptions inner = *this;
  inner.progress = as_one_part(portion);
  inner.announce = nullptr;
  return inner;
}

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
  const std::array job = {JobTraffic{Protocol(machine.cluster, tuning), machine.algorithms}};

  const Exchanges exchanges(trace);
  const auto lay = [&](bool folds_rails) {
    options.begin("Routing");
    return lay_channels(trace, exchanges, machine, job,
                        {.wanted = options.algorithm,
                         .background = options.background_per_nic,
                         .progress = options.progress,
                         .folds_rails = folds_rails});
  };
  Channels channels = lay(true);
  options.begin("Pricing kernels");
  const std::vector<Program> programs =
      compile_programs(trace, machine, tuning, exchanges, channels, options.recorded_ranks, options.progress);
  const ReplaySetup setup{trace,    machine,  exchanges,
                          channels, programs, slowdowns_beyond_pace(machine, trace)};

  options.begin("Folding");
  Reduction reduction = reduce(setup, job, options.approximate, options.progress);
  const bool approximate = reduction.is_approximate();
  if (!options.fold) {
    if (!approximate && channels.rails.has_copies()) {
      channels = lay(false);
    }
    unfold(setup, reduction);
  }
  FoldedNetwork network(exchanges, channels, reduction.folding, *machine.router, job, approximate);
  if (reduction.sampling) {
    network.sample(std::move(*reduction.sampling));
  }
  options.begin("Replaying");
  Replay result = run_ranks(setup, reduction.folding, network, options);
  result.links = network.link_use();
  note_algorithms(setup, result);
  result.approximate = approximate;
  result.rough = reduction.is_rough;
  return result;
}

}  // namespace lockstep::sim
