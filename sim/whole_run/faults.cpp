#include "sim/whole_run/faults.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <vector>

#include "common/random.hpp"

namespace lockstep::sim {
namespace {

/// For a shape of at least 1, by Marsaglia and Tsang's method.
double draw_gamma(double shape, Random& random) {
  const double centre = shape - 1.0 / 3;
  while (true) {
    const double normal = random.normal();
    const double cube = std::pow(1 + normal / std::sqrt(9 * centre), 3);
    if (cube > 0 && std::log(random.uniform()) < normal * normal / 2 + centre * (1 - cube + std::log(cube))) {
      return centre * cube;
    }
  }
}

/// A renewal process on a clock that runs only while the job is up.
class RandomFaults : public Faults {
 public:
  RandomFaults(const RunSpec& spec, std::uint64_t seed, int trial)
      : spec_(spec),
        gaps_(seed, "gaps between failures", trial),
        causes_(seed, "causes of failures", trial),
        repairs_(seed, "repair times", trial),
        rate_(spec.failures_per_second()) {
    if (rate_ > 0) {
      scale_ = Seconds{1 / rate_ / std::tgamma(1 + 1 / spec.weibull_shape)};
      gap_ = spec.weibull_shape == 1 ? draw_gap() : draw_rest_of_gap();
    }
  }

  Seconds next(Seconds now, double share) const override {
    // The job is down at `now`, so rounding must not put a random fault there.
    return std::max(now + gap_ / share, now * (1 + 1e-15) + Seconds{1e-12});
  }

  void survive(Seconds time) override { gap_ -= time; }

  Fault take() override {
    gap_ = draw_gap();
    Fault fault{draw_hazard(), {}};
    fault.repair = spec_.hazards[fault.hazard].repair;
    if (const double sigma = spec_.repair_sigma; fault.repair && sigma > 0) {
      fault.repair = *fault.repair * std::exp(sigma * repairs_.normal() - sigma * sigma / 2);
    }
    return fault;
  }

 private:
  Seconds draw_gap() {
    const double draw = gaps_.exponential(1);
    return scale_ * (spec_.weibull_shape == 1 ? draw : std::pow(draw, 1 / spec_.weibull_shape));
  }

  /// The job starts at a random moment of the cluster's life, and so in a gap drawn in proportion to its
  /// length. Starting just after a failure would give a short run a burst that the mean rate does not hold.
  Seconds draw_rest_of_gap() {
    const double power = 1 / spec_.weibull_shape;
    const Seconds whole = scale_ * std::pow(draw_gamma(1 + power, gaps_), power);
    return whole * gaps_.uniform();
  }

  int draw_hazard() {
    const int last = static_cast<int>(spec_.hazards.size()) - 1;
    double left = causes_.uniform() * rate_;
    for (int hazard = 0; hazard < last; ++hazard) {
      left -= spec_.hazards[hazard].per_second;
      if (left < 0) {
        return hazard;
      }
    }
    return last;
  }

  const RunSpec& spec_;
  Random gaps_;
  Random causes_;
  Random repairs_;
  double rate_;
  Seconds scale_;
  Seconds gap_ = never;
};

/// Covers the job's nodes with copies of the log, each started at its own point and repeated without end.
/// A copy keeps the log's bursts; the last takes only as many of the log's nodes as are left to cover.
class RecordedFaults : public Faults {
 public:
  RecordedFaults(const RunSpec& spec, std::uint64_t seed, int trial)
      : log_(spec.recording->log), watched_(spec.recording->nodes) {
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
               .nodes = spec.sizes.nodes() - covered});
    }
  }

  Seconds next(Seconds /*now*/, double /*share*/) const override {
    return copies_.empty() ? never : copies_.top().time;
  }

  void survive(Seconds /*time*/) override {}

  Fault take() override {
    Copy copy = copies_.top();
    copies_.pop();
    const LoggedFault& fault = log_.faults[copy.position++];
    enqueue(copy);
    return {fault.cause, fault.end - fault.start};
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

    auto operator<=>(const Copy&) const = default;
  };

  /// Moves on to the next fault among the copy's nodes, and drops a copy whose nodes never fail.
  void enqueue(Copy copy) {
    for (size_t tried = 0; tried < log_.faults.size(); ++tried, ++copy.position) {
      if (copy.position == log_.faults.size()) {
        copy.position = 0;
        copy.origin += log_.length;
      }
      const LoggedFault& fault = log_.faults[copy.position];
      if ((fault.node + copy.rotation) % watched_ < copy.nodes) {
        copy.time = copy.origin + fault.start;
        copies_.push(copy);
        return;
      }
    }
  }

  const FaultLog& log_;
  int watched_;
  std::priority_queue<Copy, std::vector<Copy>, std::greater<>> copies_;
};

}  // namespace

std::unique_ptr<Faults> faults_of(const RunSpec& spec, std::uint64_t seed, int trial) {
  if (spec.recording) {
    return std::make_unique<RecordedFaults>(spec, seed, trial);
  }
  return std::make_unique<RandomFaults>(spec, seed, trial);
}

}  // namespace lockstep::sim
