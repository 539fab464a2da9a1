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
/// No third or later round starts after this many transfers, which take some seconds to replay.
constexpr double most_transfers = 1e6;
constexpr size_t fewest_rounds = 2;

}  // namespace

Rounds::Rounds(std::deque<JobRunner>& runners, const std::vector<Seconds>& alone, std::uint64_t seed,
               std::function<void(double)> progress)
    : offsets_(seed, "offsets of jobs"), progress_(std::move(progress)) {
  for (size_t job = 0; job < runners.size(); ++job) {
    jobs_.push_back({runners[job], alone[job]});
  }
}

std::vector<SharedSteps> Rounds::run(FoldedNetwork& network, const std::vector<int>& job_of_channel) {
  start_round();
  network.run([&](int channel, Seconds end) {
    ++transfers_;
    Contestant& job = jobs_[job_of_channel[channel]];
    job.runner.end_transfer(channel, end);
    if (job.runner.has_finished()) {
      end_step(job);
    }
    if (running_ == 0 && needs_another_round()) {
      start_round();
    }
  });
  std::vector<SharedSteps> results;
  std::ranges::transform(jobs_, std::back_inserter(results), summary_of);
  return results;
}

void Rounds::start_round() {
  unmeasured_ = static_cast<int>(jobs_.size());
  for (Contestant& job : jobs_) {
    job.rounds.emplace_back();
    start_step(job, latest_end_ + job.alone * offsets_.uniform());
    all_present_ = std::max(all_present_, job.start);
  }
}

void Rounds::start_step(Contestant& job, Seconds time) {
  ++running_;
  job.start = time;
  job.runner.start_step(time);
}

void Rounds::end_step(Contestant& job) {
  --running_;
  const Seconds end = job.runner.end();
  latest_end_ = std::max(latest_end_, end);
  if (unmeasured_ > 0 && job.start >= all_present_) {
    measure(job, end - job.start);
  }
  if (unmeasured_ > 0) {
    start_step(job, end);
  }
  if (progress_) {
    progress_(std::min(
        1.0, std::max(transfers_ / most_transfers, static_cast<double>(job.rounds.size()) / most_rounds)));
  }
}

void Rounds::measure(Contestant& job, Seconds length) {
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
  unmeasured_ -= ++job.rounds.back().steps == measured_steps ? 1 : 0;
}

bool Rounds::needs_another_round() const {
  const size_t rounds = jobs_.front().rounds.size();
  if (rounds >= most_rounds || (rounds >= fewest_rounds && transfers_ >= most_transfers)) {
    return false;
  }
  return rounds < rounds_to_judge || std::ranges::any_of(jobs_, [](const Contestant& job) {
           const SharedSteps steps = summary_of(job);
           return steps.uncertainty > settled_error * steps.mean;
         });
}

SharedSteps Rounds::summary_of(const Contestant& job) {
  SharedSteps steps = job.steps;
  steps.mean = job.steps.mean / steps.count;
  steps.breakdown = {};
  steps.breakdown.add(job.steps.breakdown, 1.0 / steps.count);
  steps.deviation = {
      std::sqrt(std::max(0.0, job.squares / steps.count - std::pow((steps.mean - job.alone).value, 2)))};
  double squares = 0;
  for (const Sum& round : job.rounds) {
    squares += std::pow((round.time / round.steps - steps.mean).value, 2);
  }
  const auto rounds = static_cast<double>(job.rounds.size());
  steps.uncertainty = {std::sqrt(squares / (rounds * (rounds - 1)))};
  return steps;
}

}  // namespace lockstep::sim
