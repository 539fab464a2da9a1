// Runs jobs step after step, in the rounds that together.hpp describes, and measures their steps.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "common/random.hpp"
#include "sim/jobs/together.hpp"
#include "sim/replay/job_runner.hpp"

namespace lockstep::sim {

class Rounds {
 public:
  /// The fewest steps of each job that a round measures.
  static constexpr int measured_steps = 2;

  /// `alone` has each job's step by itself. No round starts after `most_transfers`. The runners must outlive
  /// this.
  Rounds(std::deque<JobRunner>& runners, const std::vector<Seconds>& alone, std::uint64_t seed,
         double most_transfers, std::function<void(double)> progress);

  /// `job_of_channel` is by class of channels.
  std::vector<SharedSteps> run(FoldedNetwork& network, const std::vector<int>& job_of_channel);

 private:
  /// The measured steps of one round.
  struct Sum {
    Seconds time;
    int steps = 0;
  };

  struct Contestant {
    JobRunner& runner;
    Seconds alone;
    /// Of its present step.
    Seconds start;
    std::vector<Sum> rounds;
    double squares = 0;
    /// Its mean, deviation and breakdown are still sums.
    SharedSteps steps;
  };

  void start_round();
  void end_step(Contestant& job);
  void measure(Contestant& job, Seconds length);
  bool needs_another_round() const;
  static SharedSteps summary_of(const Contestant& job);

  std::vector<Contestant> jobs_;
  Random offsets_;
  double most_transfers_;
  std::function<void(double)> progress_;
  /// By when every job has joined this round, and when the latest transfer or step ended.
  Seconds all_present_;
  Seconds latest_end_;
  /// The jobs that this round has not yet measured enough.
  int unmeasured_ = 0;
  double transfers_ = 0;
};

}  // namespace lockstep::sim
