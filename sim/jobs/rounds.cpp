#include "sim/jobs/rounds.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lockstep::sim {
namespace {

constexpr size_t most_rounds = 64;
/// Jobs that seldom meet may not have met at all in fewer rounds than this.
constexpr size_t rounds_to_judge = 8;
/// A mean has settled once its standard error is this share of it.
constexpr double settled_error = 0.002;

}  // namespace

Rounds::Rounds(std::deque<JobRunner>& runners, const std::vector<Seconds>& alone, std::uint64_t seed,
               double most_transfers, Progress progress)
    : offsets_(seed, "offsets of jobs"), most_transfers_(most_transfers), progress_(std::move(progress)) {
  for (size_t job = 0; job < runners.size(); ++job) {
    jobs_.push_back({runners[job], alone[job]});
  }
}

std::vector<SharedSteps> Rounds::run(FoldedNetwork& network, const std::vector<int>& job_of_channel) {
  start_round();
  network.run([&](int channel, Seconds end) {
    ++transfers_;
    latest_end_ = std::max(latest_end_, end);
    // Once a round has measured all jobs, it only waits for the network to empty.
    if (RunningJob& job = jobs_[job_of_channel[channel]]; is_measuring_) {
      job.runner.end_transfer(channel, end);
      if (job.runner.has_finished()) {
        end_step(job, end);
      }
    }
    if (!is_measuring_ && network.is_idle() && needs_another_round()) {
      start_round();
    }
  });
  std::vector<SharedSteps> results;
  std::ranges::transform(jobs_, std::back_inserter(results), summary_of);
  return results;
}

void Rounds::start_round() {
  is_measuring_ = true;
  all_present_ = latest_end_ + std::ranges::max_element(jobs_, {}, &RunningJob::alone)->alone;
  for (RunningJob& job : jobs_) {
    job.rounds.emplace_back();
    job.start = all_present_ - job.alone * offsets_.uniform();
    job.runner.start_step(job.start);
  }
}

void Rounds::end_step(RunningJob& job, Seconds now) {
  const Seconds end = job.runner.end();
  latest_end_ = std::max(latest_end_, end);
  if (job.start >= all_present_) {
    measure(job, end - job.start);
  }
  end_round_if_due(now);
  if (is_measuring_) {
    job.start = end;
    job.runner.start_step(end);
  }
  if (progress_) {
    progress_(std::min(
        1.0, std::max(transfers_ / most_transfers_, static_cast<double>(job.rounds.size()) / most_rounds)));
  }
}

void Rounds::measure(RunningJob& job, Seconds length) {
  SharedSteps& steps = job.steps;
  if (steps.count++ == 0) {
    steps.spans = job.runner.spans();
    steps.shortest = length;
  }
  steps.mean += length;
  steps.shortest = std::min(steps.shortest, length);
  steps.longest = std::max(steps.longest, length);
  steps.breakdown.add(job.runner.breakdown(), 1);
  job.squares += std::pow((length - job.alone).value, 2);
  job.rounds.back().time += length;
  ++job.rounds.back().steps;
}

void Rounds::end_round_if_due(Seconds now) {
  // One more step than is measured was under way when the last job joined.
  constexpr int steps_in_round = measured_steps + 1;
  const Seconds elapsed = now - all_present_;
  const auto is_measured = [](const RunningJob& job) { return job.rounds.back().steps >= measured_steps; };
  is_measuring_ = std::ranges::any_of(jobs_, [&](const RunningJob& job) {
    return !is_measured(job) && elapsed < job.alone * (patience * steps_in_round);
  });
  if (is_measuring_) {
    return;
  }
  for (RunningJob& job : jobs_) {
    if (!is_measured(job)) {
      job.steps.starved = true;
      job.unfinished = {elapsed - job.rounds.back().time, steps_in_round - job.rounds.back().steps};
    }
  }
}

bool Rounds::needs_another_round() const {
  const size_t rounds = jobs_.front().rounds.size();
  const auto is_starved = [](const RunningJob& job) { return job.steps.starved; };
  if (rounds >= most_rounds || transfers_ >= most_transfers_ || std::ranges::any_of(jobs_, is_starved)) {
    return false;
  }
  return rounds < rounds_to_judge || std::ranges::any_of(jobs_, [](const RunningJob& job) {
           const SharedSteps steps = summary_of(job);
           return steps.uncertainty > settled_error * steps.mean;
         });
}

SharedSteps Rounds::summary_of(const RunningJob& job) {
  SharedSteps steps = job.steps;
  steps.mean = (job.steps.mean + job.unfinished.time) / (steps.count + job.unfinished.steps);
  steps.breakdown = {};
  if (steps.starved) {
    steps.shortest = steps.count > 0 ? std::min(steps.shortest, steps.mean) : steps.mean;
    steps.longest = std::max(steps.longest, steps.mean);
    return steps;
  }
  steps.breakdown.add(job.steps.breakdown, 1.0 / steps.count);
  steps.deviation = {
      std::sqrt(std::max(0.0, job.squares / steps.count - std::pow((steps.mean - job.alone).value, 2)))};
  double squares = 0;
  for (const Sum& round : job.rounds) {
    squares += std::pow((round.time / round.steps - steps.mean).value, 2);
  }
  const auto rounds = static_cast<double>(job.rounds.size());
  steps.uncertainty = rounds > 1 ? Seconds{std::sqrt(squares / (rounds * (rounds - 1)))}
                                 : steps.deviation / std::sqrt(steps.count - 1);
  return steps;
}

}  // namespace lockstep::sim
