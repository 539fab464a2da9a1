#include <algorithm>
#include <functional>
#include <queue>
#include <vector>

#include "common/random.hpp"
#include "sim/whole_run/fault_sources.hpp"

namespace lockstep::sim {
namespace {

/// Covers the job's nodes with copies of the log, each started at its own point and repeated without end.
/// A copy keeps the log's bursts; the last takes only as many of the log's nodes as are left to cover.
class RecordedFaults : public Faults {
 public:
  RecordedFaults(const RunSpec& spec, std::uint64_t seed, int trial, bool stopping)
      : recording_(*spec.recording), log_(recording_.log), watched_(recording_.nodes), stopping_(stopping) {
    const auto is_wanted = [&](const Hazard& hazard) { return wants(hazard.effect); };
    if (std::ranges::none_of(spec.hazards, is_wanted)) {
      return;
    }
    Random random(seed, "places in the fault log", trial);
    for (int covered = 0; covered < spec.sizes.nodes(); covered += watched_) {
      Seconds start = log_.length * random.uniform();
      if (covered == 0 && spec.recording->start) {
        start = *spec.recording->start;
      }
      const auto first = std::partition_point(log_.faults.begin(), log_.faults.end(),
                                              [&](const LoggedFault& fault) { return fault.start < start; });
      enqueue({.time = {},
               .origin = Seconds{} - start,
               .position = static_cast<size_t>(first - log_.faults.begin()),
               .rotation = random.below(watched_),
               .nodes = spec.sizes.nodes() - covered,
               .first_node = covered});
    }
  }

  Seconds next(Seconds /*now*/, double /*share*/) const override {
    return copies_.empty() ? never : copies_.top().time;
  }

  void survive(Seconds /*time*/) override {}

  Fault take() override {
    Copy copy = copies_.top();
    copies_.pop();
    const LoggedFault& logged = log_.faults[copy.position++];
    enqueue(copy);
    const Seconds length = logged.end - logged.start;
    return {.hazard = logged.cause,
            .repair = stopping_ ? std::optional(length) : std::nullopt,
            .node = copy.first_node + node_in(copy, logged),
            .duration = length,
            .speed = logged.effect == Effect::Slow ? recording_.speed_at_slowdown.at(logged.slowdown) : 1};
  }

 private:
  struct Copy {
    /// Of its next fault, which is at `position` in the log.
    Seconds time;
    /// When the log's present repetition began.
    Seconds origin;
    size_t position = 0;
    /// It follows `nodes` of the log's nodes, counted round from this one.
    int rotation = 0;
    int nodes = 0;
    /// Of the job's nodes that it stands for.
    int first_node = 0;

    auto operator<=>(const Copy&) const = default;
  };

  bool wants(Effect effect) const { return (effect == Effect::Stop) == stopping_; }
  int node_in(const Copy& copy, const LoggedFault& fault) const {
    return (fault.node + copy.rotation) % watched_;
  }

  /// Moves on to the next fault among the copy's nodes, and drops a copy whose nodes never fail.
  void enqueue(Copy copy) {
    for (size_t tried = 0; tried < log_.faults.size(); ++tried, ++copy.position) {
      if (copy.position == log_.faults.size()) {
        copy.position = 0;
        copy.origin += log_.length;
      }
      const LoggedFault& fault = log_.faults[copy.position];
      if (wants(fault.effect) && node_in(copy, fault) < copy.nodes) {
        copy.time = copy.origin + fault.start;
        copies_.push(copy);
        return;
      }
    }
  }

  const Recording& recording_;
  const FaultLog& log_;
  int watched_;
  bool stopping_;
  std::priority_queue<Copy, std::vector<Copy>, std::greater<>> copies_;
};

}  // namespace

std::unique_ptr<Faults> recorded_faults(const RunSpec& spec, std::uint64_t seed, int trial, bool stopping) {
  return std::make_unique<RecordedFaults>(spec, seed, trial, stopping);
}

}  // namespace lockstep::sim
