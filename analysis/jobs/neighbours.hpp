// Which jobs meet on which links, from the bytes that each puts on them in a step.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/replay/replay.hpp"

namespace lockstep::analysis {

/// The neighbour that most likely slows a job, and the links on which they meet most.
struct Blame {
  int job = 0;
  std::vector<topology::LinkId> links;
};

class Neighbours {
 public:
  /// `router` must outlive it.
  explicit Neighbours(const topology::Router& router) : router_(router) {}

  /// The links of the next job's step by itself.
  void add_job(const std::vector<sim::LinkUse>& links, int priority);

  /// Whether it crosses a link that can fill, and that another job crosses too.
  bool has_any(int job) const;

  /// Sums the jobs' bytes over `time`, if each repeats a step of the given length.
  std::vector<sim::LinkUse> links_over(Seconds time, const std::vector<Seconds>& steps) const;

  /// Two jobs are taken to meet on a link in proportion to how much each uses it, and to its `peaks`. Nothing
  /// if only jobs of lower priority meet this one.
  std::optional<Blame> blame(int job, const std::vector<Seconds>& steps,
                             const std::vector<sim::LinkUse>& peaks) const;

 private:
  struct User {
    int job = 0;
    sim::LinkUse use;
  };

  const topology::Router& router_;
  std::map<topology::LinkId, std::vector<User>> users_;
  /// By job.
  std::vector<std::vector<topology::LinkId>> links_;
  std::vector<int> priorities_;
};

}  // namespace lockstep::analysis
