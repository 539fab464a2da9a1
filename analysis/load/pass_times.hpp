// The time of any forward pass, on each stage of each replica, from replays of its portions.
#pragma once

#include <span>
#include <vector>

#include "analysis/load/shape_table.hpp"
#include "sim/machine/machine.hpp"
#include "sim/replay/replay.hpp"
#include "sim/serving/server.hpp"
#include "workloads/serving/serving.hpp"

namespace lockstep::analysis {

class PassTimes {
 public:
  /// All three must outlive it, and it must stay in place.
  PassTimes(const workloads::Serving& serving, sim::Machine& machine, const sim::ReplayOptions& options);
  PassTimes(const PassTimes&) = delete;
  PassTimes& operator=(const PassTimes&) = delete;

  /// As sim::ReplicaPool::time_pass. Replicas that share experts wait for the slowest of them in every
  /// portion, and spread their tokens evenly over the experts.
  void time(int first, std::span<const sim::ScheduledPass> passes, std::span<sim::StageTime> stages);

 private:
  /// A time for each stage of each set of replicas that run in step.
  std::vector<Seconds> replay(const workloads::Cohort& cohort, workloads::Portion portion) const;

  const workloads::Serving& serving_;
  sim::Machine& machine_;
  const sim::ReplayOptions& options_;
  int in_step_;
  Seconds sequence_overhead_;
  std::vector<size_t> entry_of_rank_;

  /// These two are by the number of tokens, and by whether the pass only decodes: such a pass may use other
  /// kernels, like DeepEP's low-latency ones.
  ShapeTable tokens_;
  ShapeTable experts_;
  ShapeTable attention_;
  ShapeTable sampling_;
  ShapeTable handover_;
  /// Working space, with an entry for each stage.
  std::vector<Seconds> longest_;
  std::vector<Seconds> sums_;
};

}  // namespace lockstep::analysis
