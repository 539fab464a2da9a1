#include "sim/jobs/together.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "sim/jobs/rounds.hpp"
#include "sim/replay/pricing.hpp"
#include "sim/replay/reduction.hpp"

namespace lockstep::sim {
namespace {

/// The solver shares by weight. With this ratio between priorities, a flow loses a thousandth of a link to
/// each flow of a lower one.
constexpr double precedence_of_priority = 1000;

/// SimGrid takes a sum of weights below 10⁻⁹ for zero. So the weights must stay well above that, and the
/// rounding errors of the largest well below it.
double precedence_of(int priority, const std::set<int>& priorities) {
  const auto higher = static_cast<double>(std::distance(priorities.upper_bound(priority), priorities.end()));
  return std::pow(precedence_of_priority, (priorities.size() > 1 ? 1 : 0) - higher);
}

/// Either takes tens of seconds where the jobs meet often. Jobs that need the approximation get the
/// second even if it is turned off, so that both replays draw the same rounds.
constexpr double most_exact_transfers = 1e6;
constexpr double most_approximate_transfers = 8e6;

/// The jobs as one trace on one machine.
struct MergedJobs {
  workloads::Trace trace;
  Machine machine;
  std::vector<workloads::TracePart> parts;
  std::vector<JobTraffic> traffic;
  std::vector<platforms::Tuning> tunings;
  std::vector<int> job_of_rank;
  std::vector<int> recorded_ranks;
};

MergedJobs merged(std::span<const SharingJob> jobs, Machine vacant) {
  MergedJobs all{.machine = std::move(vacant)};
  std::set<int> priorities;
  for (const SharingJob& job : jobs) {
    priorities.insert(job.priority);
  }
  for (const SharingJob& job : jobs) {
    const workloads::TracePart part = append(all.trace, job.trace, "");
    all.job_of_rank.resize(all.trace.ranks(), static_cast<int>(all.parts.size()));
    all.parts.push_back(part);
    all.tunings.push_back(tuning_of(job.machine, job.in_job));
    all.traffic.push_back({Protocol(job.machine.cluster, all.tunings.back()), job.machine.algorithms,
                           part.first_communicator, precedence_of(job.priority, priorities),
                           part.first_rank});
    std::ranges::copy(job.machine.gpu_of_rank, std::back_inserter(all.machine.gpu_of_rank));
    std::ranges::copy(slowdowns_beyond_pace(job.machine, job.trace),
                      std::back_inserter(all.machine.slowdown_of_rank));
    for (const int rank : job.recorded_ranks) {
      all.recorded_ranks.push_back(part.first_rank + rank);
    }
  }
  return all;
}

/// In two rounds. Each also has a step before the measured ones.
std::vector<double> steps_of_each_rank(std::span<const SharingJob> jobs, const MergedJobs& all) {
  const Seconds longest = std::ranges::max_element(jobs, {}, &SharingJob::alone)->alone;
  std::vector<double> steps;
  for (const int job : all.job_of_rank) {
    steps.push_back(2 * (Rounds::measured_steps + 1) * (longest / jobs[job].alone));
  }
  return steps;
}

}  // namespace

SharedReplay replay_together(std::span<const SharingJob> jobs, Machine vacant, std::uint64_t seed,
                             const ReplayOptions& options) {
  MergedJobs all = merged(jobs, std::move(vacant));
  const Exchanges exchanges(all.trace);
  options.begin("Routing");
  const Channels channels =
      lay_channels(all.trace, exchanges, all.machine, all.traffic, {.progress = options.progress});
  options.begin("Pricing kernels");
  const auto pricing_of = [&](int rank) {
    const int job = all.job_of_rank[rank];
    return Pricing{all.machine.cluster.gpu, all.tunings[job],
                   pace_of_slowest(jobs[job].machine, jobs[job].trace)};
  };
  const std::vector<Program> programs =
      compile_programs(all.trace, pricing_of, exchanges, channels, all.recorded_ranks, options.progress);
  const ReplaySetup setup{all.trace,
                          all.machine,
                          exchanges,
                          channels,
                          programs,
                          all.machine.slowdown_of_rank,
                          steps_of_each_rank(jobs, all)};
  options.begin("Folding");
  Reduction reduction = reduce(setup, all.traffic, options.approximate, options.progress);
  if (!options.fold) {
    unfold(setup, reduction);
  }
  const Folding& folding = reduction.folding;
  const bool approximate = reduction.is_approximate();
  FoldedNetwork network(exchanges, channels, folding, *all.machine.router, all.traffic, approximate);

  const ReplayOptions of_runners{.recorded_ranks = all.recorded_ranks};
  std::deque<JobRunner> runners;
  std::vector<Seconds> alone;
  for (size_t job = 0; job < jobs.size(); ++job) {
    runners.emplace_back(setup, folding, network, of_runners, all.parts[job]);
    alone.push_back(jobs[job].alone);
  }
  std::vector<int> job_of_channel;
  for (const int channel : folding.flows().first_member) {
    job_of_channel.push_back(channels.algorithms_of(channels.all[channel]).job);
  }
  const double most_transfers = reduction.is_large ? most_approximate_transfers : most_exact_transfers;
  options.begin("Replaying the jobs together");
  SharedReplay result{
      .jobs = Rounds(runners, alone, seed, most_transfers, options.progress).run(network, job_of_channel),
      .classes = folding.ranks.classes(),
      .approximate = approximate,
      .rough = reduction.is_rough};
  std::ranges::transform(network.link_use(), std::back_inserter(result.peaks), &LinkUse::peak);
  for (size_t job = 0; job < jobs.size(); ++job) {
    move_spans(result.jobs[job].spans, all.trace, all.parts[job], jobs[job].trace, whole_of(jobs[job].trace));
  }
  return result;
}

void move_spans(std::vector<Span>& spans, const workloads::Trace& from, const workloads::TracePart& from_part,
                const workloads::Trace& to, const workloads::TracePart& to_part) {
  std::unordered_map<const workloads::Operation*, const workloads::Operation*> moved = {{nullptr, nullptr}};
  for (int block = 0; block < from_part.blocks && !spans.empty(); ++block) {
    const workloads::Operation* next = to.blocks[to_part.first_block + block].operations.data();
    for (const workloads::Operation& operation : from.blocks[from_part.first_block + block].operations) {
      moved[&operation] = next++;
    }
  }
  for (Span& span : spans) {
    span.rank += to_part.first_rank - from_part.first_rank;
    span.operation = moved.at(span.operation);
    span.call = moved.at(span.call);
  }
}

}  // namespace lockstep::sim
