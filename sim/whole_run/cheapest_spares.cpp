#include "sim/whole_run/cheapest_spares.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/limits.hpp"
#include "sim/whole_run/trials.hpp"

namespace lockstep::sim {
namespace {

/// Between the numbers of the first, coarse pass.
constexpr double growth_of_spares = 1.5;

class SpareSearch {
 public:
  SpareSearch(RunSpec spec, std::uint64_t seed) : spec_(std::move(spec)), seed_(seed) {
    spec_.spares.reset();
    best_goodput_ = sampled_goodput(spec_, seed);
  }

  /// Returns false if so many would cost more than the best so far, even if the job never had to wait.
  bool try_out(int spares, int in_rack) {
    spec_.spares = spares;
    spec_.racks.spares = in_rack;
    const double nodes = spec_.sizes.nodes() + spec_.spare_nodes();
    if (!(nodes < best_.cost * best_goodput_)) {
      return false;
    }
    if (const double cost = nodes / sampled_goodput(spec_, seed_); cost < best_.cost) {
      best_ = {cost, spares, in_rack};
    }
    return true;
  }

  /// The cost need not be convex, since a switch takes many nodes at once. So it looks at the whole range
  /// before it closes in.
  void try_all_outside(int in_rack) {
    const int unit = spec_.racks.nodes;
    int racks = 0;
    while (racks <= limits::gpus / unit && try_out(racks * unit, in_rack)) {
      racks = std::max(racks + 1, static_cast<int>(racks * growth_of_spares));
    }
    for (int step = best_.spares / unit / 2; step > 0 && best_.in_rack == in_rack;
         step = step > 1 ? (step + 1) / 2 : 0) {
      const int middle = best_.spares;
      try_out(middle + step * unit, in_rack);
      try_out(std::max(0, middle - step * unit), in_rack);
    }
  }

  /// A job that cannot finish with any number gets unlimited spares, so that its trials give the real reason.
  void apply_to(RunSpec& spec) const {
    spec.spares = best_goodput_ > least_goodput ? std::optional(best_.spares) : std::nullopt;
    spec.racks.spares = best_.in_rack;
  }

 private:
  struct Choice {
    /// In nodes for each unit of useful time.
    double cost = std::numeric_limits<double>::infinity();
    int spares = 0;
    int in_rack = 0;
  };

  RunSpec spec_;
  std::uint64_t seed_;
  /// With unlimited spares.
  double best_goodput_ = 0;
  Choice best_;
};

}  // namespace

void choose_spares(RunSpec& spec, const SpareChoices& choices, std::uint64_t seed) {
  SpareSearch search(spec, seed);
  const int fewest = choices.most_in_rack ? 0 : spec.racks.spares;
  for (int in_rack = fewest; in_rack <= choices.most_in_rack.value_or(fewest); ++in_rack) {
    if (choices.outside_racks) {
      search.try_all_outside(in_rack);
    } else if (!search.try_out(spec.spares.value_or(0), in_rack)) {
      break;
    }
  }
  search.apply_to(spec);
}

}  // namespace lockstep::sim
