#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "common/random.hpp"
#include "sim/whole_run/fault_sources.hpp"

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

/// `sigma` is that of the logarithm.
Seconds draw_log_normal(Seconds mean, double sigma, Random& random) {
  return sigma > 0 ? mean * std::exp(sigma * random.normal() - sigma * sigma / 2) : mean;
}

/// Some of a job's hazards, to be drawn in proportion to their rates.
class Lottery {
 public:
  template <class Filter>
  Lottery(const RunSpec& spec, Filter takes_part) : spec_(spec) {
    for (int hazard = 0; hazard < std::ssize(spec.hazards); ++hazard) {
      if (takes_part(spec.hazards[hazard])) {
        hazards_.push_back(hazard);
        rate_ += spec.hazards[hazard].per_second;
      }
    }
  }

  double rate() const { return rate_; }

  /// `details` decides where the fault strikes, and `lengths` how long it and its repair take.
  Fault draw(Random& causes, Random& details, Random& lengths) const {
    const auto rate_of = [&](int hazard) { return spec_.hazards[hazard].per_second; };
    Fault fault{.hazard = pick(hazards_, rate_of, causes.uniform() * rate_)};
    const Hazard& hazard = spec_.hazards[fault.hazard];
    const Impact& impact = pick(hazard.impacts, std::mem_fn(&Impact::share), details.uniform());
    const int nodes = spec_.sizes.nodes();
    const int run = std::max(1, impact.nodes);
    fault.node = details.below((nodes + run - 1) / run) * run;
    fault.nodes = std::min(impact.nodes, nodes - fault.node);
    fault.speed = impact.speed;
    fault.duration = draw_log_normal(hazard.duration, hazard.duration_sigma, lengths);
    if (hazard.repair) {
      fault.repair = draw_log_normal(*hazard.repair, spec_.repair_sigma, lengths);
    }
    return fault;
  }

 private:
  /// The item at which the running sum of weights passes `left`.
  template <class Item, class Weight>
  static const Item& pick(const std::vector<Item>& items, Weight weight, double left) {
    for (const Item& item : items) {
      left -= weight(item);
      if (left < 0) {
        return item;
      }
    }
    return items.back();
  }

  const RunSpec& spec_;
  std::vector<int> hazards_;
  double rate_ = 0;
};

/// A renewal process on a clock that runs only while the job is up, and faster while it has lemons.
class RandomFaults : public Faults {
 public:
  RandomFaults(const RunSpec& spec, std::uint64_t seed, int trial)
      : spec_(spec),
        of_any_node_(spec, [](const Hazard& hazard) { return hazard.effect == Effect::Stop; }),
        of_lemons_(spec, [&](const Hazard& hazard) { return spec.lemons && hazard.breaks_one_node(); }),
        gaps_(seed, "gaps between failures", trial),
        causes_(seed, "causes of failures", trial),
        repairs_(seed, "repair times", trial),
        places_(seed, "places of failures", trial) {
    if (of_any_node_.rate() > 0) {
      scale_ = Seconds{1 / of_any_node_.rate() / std::tgamma(1 + 1 / spec.weibull_shape)};
      gap_ = spec.weibull_shape == 1 ? draw_gap() : draw_rest_of_gap();
    }
    if (of_lemons_.rate() > 0) {
      const int nodes = spec.sizes.nodes();
      lemons_.resize(static_cast<size_t>(spec.lemons->share * nodes + places_.uniform()));
      for (Lemon& lemon : lemons_) {
        lemon.node = places_.below(nodes);
      }
      excess_of_lemon_ = (spec.lemons->factor - 1) * of_lemons_.rate() / nodes / of_any_node_.rate();
    }
  }

  Seconds next(Seconds now, double share) const override {
    // The job is down at `now`, so rounding must not put a random fault there.
    return std::max(now + gap_ / (share * clock_speed()), now * (1 + 1e-15) + Seconds{1e-12});
  }

  void survive(Seconds time) override { gap_ -= time * clock_speed(); }

  Fault take() override {
    gap_ = draw_gap();
    const bool of_lemon = !lemons_.empty() && places_.uniform() * clock_speed() > 1;
    return of_lemon ? break_lemon() : of_any_node_.draw(causes_, places_, repairs_);
  }

 private:
  struct Lemon {
    int node = 0;
    int failures = 0;
  };

  double clock_speed() const { return 1 + excess_of_lemon_ * static_cast<double>(lemons_.size()); }

  Fault break_lemon() {
    Fault fault = of_lemons_.draw(causes_, places_, repairs_);
    Lemon& lemon = lemons_[places_.below(static_cast<int>(lemons_.size()))];
    fault.node = lemon.node;
    fault.of_lemon = true;
    fault.retires_lemon = ++lemon.failures == spec_.lemons->retire_after;
    if (fault.retires_lemon) {
      lemon = lemons_.back();
      lemons_.pop_back();
    }
    return fault;
  }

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

  const RunSpec& spec_;
  Lottery of_any_node_;
  Lottery of_lemons_;
  Random gaps_;
  Random causes_;
  Random repairs_;
  Random places_;
  Seconds scale_;
  Seconds gap_ = never;
  std::vector<Lemon> lemons_;
  /// What one lemon adds to the rate of a job on sound nodes, as a share of it.
  double excess_of_lemon_ = 0;
};

/// A Poisson process on the wall clock.
class RandomDisturbances : public Faults {
 public:
  RandomDisturbances(const RunSpec& spec, std::uint64_t seed, int trial)
      : lottery_(spec, [](const Hazard& hazard) { return hazard.effect != Effect::Stop; }),
        random_(seed, "disturbances", trial),
        next_(lottery_.rate() > 0 ? draw_gap() : never) {}

  Seconds next(Seconds /*now*/, double /*share*/) const override { return next_; }
  void survive(Seconds /*time*/) override {}

  Fault take() override {
    next_ += draw_gap();
    return lottery_.draw(random_, random_, random_);
  }

 private:
  Seconds draw_gap() { return {random_.exponential(1 / lottery_.rate())}; }

  Lottery lottery_;
  Random random_;
  Seconds next_;
};

}  // namespace

std::unique_ptr<Faults> random_faults(const RunSpec& spec, std::uint64_t seed, int trial, bool stopping) {
  if (stopping) {
    return std::make_unique<RandomFaults>(spec, seed, trial);
  }
  return std::make_unique<RandomDisturbances>(spec, seed, trial);
}

}  // namespace lockstep::sim
