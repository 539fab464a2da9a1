// Runs jobs step after step, in the rounds that together.hpp describes, and measures their steps.
#pragma once

#include <deque>
#include <vector>

#include "common/progress.hpp"
#include "common/random.hpp"
#include "sim/jobs/together.hpp"
#include "sim/replay/folded_network.hpp"
#include "sim/replay/job_runner.hpp"

namespace lockstep::sim {

class Rounds {
 public:
  /// The fewest steps of each job that a round measures.
  static constexpr int measured_steps = 2;
  /// A round waits for a job's steps until they have taken this many times as long as they do alone.
  static constexpr int patience = 100;

  /// `alone` has each job's step by itself. No round starts after `most_transfers`. The runners must outlive
  /// this.
  Rounds(std::deque<JobRunner>& runners, const std::vector<Seconds>& alone, std::uint64_t seed,
         double most_transfers, Progress progress);

  /// `job_of_channel` is by class of channels.
  std::vector<SharedSteps> run(FoldedNetwork& network, const std::vector<int>& job_of_channel);

 private:
  /// The measured steps of one round.
  struct Sum {
    Seconds time;
    int steps = 0;
  };

  struct RunningJob {
    JobRunner& runner;
    Seconds alone;
    /// Of its present step.
    Seconds start;
    std::vector<Sum> rounds;
    double squares = 0;
    /// Its mean, deviation and breakdown are still sums.
    SharedSteps steps;
    /// If it is starved, what the last round saw beyond the measured steps.
    Sum unfinished;
  };

  void start_round();
  /// `now` is when its last transfer ended. Its kernels may run on after that.
  void end_step(RunningJob& job, Seconds now);
  void measure(RunningJob& job, Seconds length);
  /// Ends the round if it need wait for no job any longer.
  void end_round_if_due(Seconds now);
  bool needs_another_round() const;
  static SharedSteps summary_of(const RunningJob& job);

  std::vector<RunningJob> jobs_;
  Random offsets_;
  double most_transfers_;
  Progress progress_;
  /// By when every job has joined this round, and when the latest transfer or step ended.
  Seconds all_present_;
  Seconds latest_end_;
  bool is_measuring_ = false;
  double transfers_ = 0;
};

}  // namespace lockstep::sim
