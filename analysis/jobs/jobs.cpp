#include "analysis/jobs/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "analysis/scenario/jobs.hpp"
#include "analysis/step/collective.hpp"
#include "analysis/step/step_warnings.hpp"
#include "common/pace.hpp"
#include "common/text.hpp"
#include "workloads/formats/trace_folder.hpp"

namespace lockstep::analysis {
namespace {

/// Below this, no neighbour is named.
constexpr double least_blamed_slowdown = 1.002;
/// A mean step whose standard error is more than this share of it draws a warning.
constexpr double most_uncertainty = 0.01;
constexpr size_t most_typical_ranks = 128;

workloads::Trace trace_of_job(const JobSpec& job, Warnings& warnings) {
  if (!job.trace) {
    return job.collective ? trace_of(*job.collective, job.gpus) : training_trace(*job.scenario);
  }
  workloads::LoadedTrace loaded = workloads::read_trace(*job.trace, {});
  if (const int ranks = loaded.trace.ranks(); ranks != job.gpus) {
    throw InputError(fmt::format("job {}: its trace has {} ranks, but its gpus is {}; make that {}",
                                 quote(job.name), with_commas(ranks), with_commas(job.gpus), ranks));
  }
  std::ranges::move(loaded.warnings, std::back_inserter(warnings));
  return std::move(loaded.trace);
}

sim::Machine machine_of_job(const JobSpec& job, const std::shared_ptr<sim::Machine>& whole) {
  const Scenario& own = *job.scenario;
  sim::Machine machine = vacant(whole);
  move_in(machine, own.cluster, own.software, job.allocation, own.degraded, own.seed);
  machine.algorithms = own.algorithms;
  if (job.collective && job.collective->algorithm != sim::Algorithm::Auto) {
    machine.algorithms = {};
    machine.algorithms.by_kind.fill(job.collective->algorithm);
  }
  return machine;
}

/// The job's step alone, with the time that it has lost added to its traffic in proportion.
sim::Breakdown starved_breakdown(sim::Breakdown alone, Seconds lost) {
  using workloads::Purpose;
  constexpr std::array traffic = {Purpose::Tp, Purpose::Cp, Purpose::Ep,
                                  Purpose::Pp, Purpose::Dp, Purpose::OtherComm};
  Seconds exposed;
  for (const Purpose purpose : traffic) {
    exposed += alone[purpose];
  }
  if (exposed == Seconds{}) {
    alone[Purpose::OtherComm] = lost;
    return alone;
  }
  const double factor = 1 + lost / exposed;
  for (const Purpose purpose : traffic) {
    alone[purpose] = alone[purpose] * factor;
  }
  alone.between_sites = alone.between_sites * factor;
  return alone;
}

void check_step_ratio(const std::vector<JobResult*>& sharing) {
  const auto [shortest, longest] = std::ranges::minmax(sharing, {}, &JobResult::alone);
  if (longest->alone > shortest->alone * sim::most_step_ratio) {
    throw InputError(fmt::format(
        "jobs: a step of {} takes {} and one of {} takes {}, but the steps of jobs that share links may "
        "differ at most {} times; give the shorter one more work, or describe it by "
        "cluster.fabric.background",
        quote(longest->name), pretty(longest->alone), quote(shortest->name), pretty(shortest->alone),
        with_commas(sim::most_step_ratio)));
  }
}

class JobsSimulation {
 public:
  JobsSimulation(const Scenario& scenario, const sim::ReplayOptions& options)
      : scenario_(scenario),
        specs_(*scenario.jobs),
        options_(options),
        whole_(std::make_shared<sim::Machine>(machine_of(scenario))),
        neighbours_(*whole_->router),
        warnings_(specs_.size()) {}

  JobsResult run(Warnings& warnings) {
    options_.begin("Replaying each job alone");
    for (size_t job = 0; job < specs_.size(); ++job) {
      run_alone(job);
    }
    for (const int rank : options_.recorded_ranks) {
      if (rank < 0 || rank >= ranks_) {
        throw InputError(
            fmt::format("rank {} cannot be recorded: the jobs' ranks are 0 to {}", rank, ranks_ - 1));
      }
    }
    run_together();
    add_up();
    options_.begin("Simulating each job's whole run");
    for (size_t job = 0; job < specs_.size(); ++job) {
      follow_up(job);
    }
    name_worst_link();
    std::ranges::copy(whole_->warnings, std::back_inserter(warnings));
    std::ranges::move(joint_warnings(specs_, warnings_), std::back_inserter(warnings));
    return std::move(result_);
  }

 private:
  /// For work on one job by itself, which has its share of the present part's progress.
  sim::ReplayOptions options_of(size_t index) const {
    return {.fold = options_.fold,
            .approximate = options_.approximate,
            .progress = as_one_part(nth_portion_of(options_.progress, index, specs_.size()))};
  }

  void run_alone(size_t index) {
    const JobSpec& spec = specs_[index];
    sim::ReplayOptions own = options_of(index);
    own.in_job = !spec.collective;
    for (const int rank : options_.recorded_ranks) {
      if (rank >= ranks_ && rank < ranks_ + spec.gpus) {
        own.recorded_ranks.push_back(rank - ranks_);
      }
    }
    ranks_ += spec.gpus;
    JobResult& job = result_.jobs.emplace_back(JobResult{spec.name});
    job.step = simulate_step(trace_of_job(spec, warnings_[index]), machine_of_job(spec, whole_), own);
    job.alone = job.step.time;
    std::ranges::move(step_warnings(*spec.scenario, job.step), std::back_inserter(warnings_[index]));
    neighbours_.add_job(std::exchange(job.step.links, {}), spec.priority);
    sharing_jobs_.push_back(
        {*job.step.trace, *job.step.machine, job.alone, spec.priority, own.in_job, own.recorded_ranks});
  }

  /// A job that shares no link keeps the step that it has alone.
  void run_together() {
    std::vector<sim::SharingJob> sharing_jobs;
    std::vector<JobResult*> sharing;
    for (int job = 0; job < std::ssize(specs_); ++job) {
      if (neighbours_.has_any(job)) {
        sharing_jobs.push_back(sharing_jobs_[job]);
        sharing.push_back(&result_.jobs[job]);
      } else {
        result_.all.classes += result_.jobs[job].step.classes;
      }
    }
    if (sharing.empty()) {
      return;
    }
    check_step_ratio(sharing);
    sim::SharedReplay replay = replay_together(sharing_jobs, vacant(whole_), scenario_.seed, options_);
    for (size_t index = 0; index < sharing.size(); ++index) {
      Step& step = sharing[index]->step;
      sim::SharedSteps& steps = sharing[index]->shared.emplace(std::move(replay.jobs[index]));
      step.breakdown =
          steps.starved ? starved_breakdown(step.breakdown, steps.mean - step.time) : steps.breakdown;
      step.time = steps.mean;
      if (steps.count > 0) {
        step.spans = std::exchange(steps.spans, {});
      }
      step.approximate = step.approximate || replay.approximate;
      if (replay.rough && !std::exchange(step.rough, true)) {
        warn_if_rough(step, warnings_[sharing[index] - result_.jobs.data()]);
      }
    }
    result_.all.classes += replay.classes;
    peaks_ = std::move(replay.peaks);
  }

  void add_up() {
    Step& all = result_.all;
    const auto trace = std::make_shared<workloads::Trace>();
    all.trace = trace;
    all.machine = std::make_shared<sim::Machine>(vacant(whole_));
    std::vector<workloads::TracePart> parts;
    for (const JobResult& job : result_.jobs) {
      steps_.push_back(job.step.time);
      parts.push_back(append(*trace, *job.step.trace, job.name));
    }
    all.time = std::ranges::max(steps_);
    for (size_t index = 0; JobResult & job : result_.jobs) {
      Step& step = job.step;
      const double repeats = step.time > Seconds{} ? all.time / step.time : 0;
      sim::move_spans(step.spans, *step.trace, whole_of(*step.trace), *trace, parts[index++]);
      std::ranges::copy(std::exchange(step.spans, {}), std::back_inserter(all.spans));
      std::ranges::copy(step.machine->gpu_of_rank, std::back_inserter(all.machine->gpu_of_rank));
      std::ranges::copy(slowdowns_beyond_pace(*step.machine, *step.trace),
                        std::back_inserter(all.machine->slowdown_of_rank));
      std::ranges::transform(step.kernel_time_of_rank, std::back_inserter(all.kernel_time_of_rank),
                             [&](Seconds time) { return time * repeats; });
      all.breakdown.add(step.breakdown, repeats * step.trace->ranks() / ranks_);
      all.machine->idle_gpus += step.machine->idle_gpus;
      all.approximate = all.approximate || step.approximate;
    }
    all.links = neighbours_.links_over(all.time, steps_);
    for (size_t link = 0; link < peaks_.size(); ++link) {
      all.links[link].peak = std::max(all.links[link].peak, peaks_[link]);
    }
    all.diagnosis = diagnose(all, *trace, *all.machine);
  }

  void follow_up(size_t index) {
    JobResult& job = result_.jobs[index];
    const Scenario& own = *specs_[index].scenario;
    if (job.slowdown() >= least_blamed_slowdown) {
      job.slowed_by = neighbours_.blame(static_cast<int>(index), steps_, result_.all.links);
    }
    if (job.is_starved()) {
      warnings_[index].emplace_back(
          "it is starved of bandwidth, so the replay gave up on it, and its step and slowdown are only lower "
          "bounds; raise its priority, or give it nodes apart from the others");
    } else if (job.shared && job.shared->uncertainty > most_uncertainty * job.step.time) {
      warnings_[index].emplace_back(
          "the mean step is still uncertain by more than 1%; compare a few values of seed");
    }
    if (!own.training) {
      return;
    }
    job.throughput = throughput(own, job.step.time);
    job.memory = training_memory_fit(own);
    warn_of_shortage(*job.memory, warnings_[index]);
    if (own.training->tokens) {
      job.whole_run = simulate_whole_run(own, job.step, options_of(index), warnings_[index]);
    }
  }

  /// Different jobs load the links of a tier differently, so only one that slows a job counts as standing
  /// out.
  void name_worst_link() {
    const JobResult& worst = *std::ranges::max_element(result_.jobs, {}, &JobResult::slowdown);
    Step& all = result_.all;
    Diagnosis& diagnosis = all.diagnosis;
    if (worst.slowed_by) {
      diagnosis.held_back_by = Culprit::Link;
      diagnosis.link = report_of_link(all, *whole_->router, worst.slowed_by->links.front());
      diagnosis.link_excess = worst.step.time - worst.alone;
    } else if (diagnosis.held_back_by == Culprit::Link) {
      diagnosis.link = diagnosis.busiest_links.front();
      diagnosis.link_excess = {};
    }
  }

  const Scenario& scenario_;
  const std::vector<JobSpec>& specs_;
  const sim::ReplayOptions& options_;
  std::shared_ptr<sim::Machine> whole_;
  Neighbours neighbours_;
  JobsResult result_;
  int ranks_ = 0;
  std::vector<ByteRate> peaks_;
  // These are by job.
  std::vector<Warnings> warnings_;
  std::vector<sim::SharingJob> sharing_jobs_;
  std::vector<Seconds> steps_;
};

}  // namespace

double JobsResult::mean_slowdown() const {
  double sum = 0;
  for (const JobResult& job : jobs) {
    sum += job.slowdown() * job.step.trace->ranks();
  }
  return sum / all.trace->ranks();
}

JobsResult simulate_jobs(const Scenario& scenario, const sim::ReplayOptions& options, Warnings& warnings) {
  if (scenario.workload_unchecked) {
    throw InputError("the scenario's jobs are unchecked; resolve it with Needs::Workload");
  }
  return JobsSimulation(scenario, options).run(warnings);
}

std::vector<int> typical_ranks(const std::vector<JobSpec>& jobs) {
  const size_t most_of_job = std::max<size_t>(1, most_typical_ranks / jobs.size());
  std::vector<int> ranks;
  int first = 0;
  for (const JobSpec& job : jobs) {
    std::vector<int> own =
        job.scenario->training ? first_rank_of_each_stage(job.scenario->plan) : std::vector{0};
    own.resize(std::min(own.size(), most_of_job));
    std::ranges::transform(own, std::back_inserter(ranks), [&](int rank) { return first + rank; });
    first += job.gpus;
  }
  return ranks;
}

}  // namespace lockstep::analysis
