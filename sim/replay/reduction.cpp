#include "sim/replay/reduction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/text.hpp"
#include "sim/replay/approximation.hpp"
#include "sim/replay/gangs.hpp"
#include "sim/replay/rehearsal.hpp"

namespace lockstep::sim {
namespace {

/// As Rehearsal::cost_of_bad_luck gives it. In the jobs that were compared, tight gangs were off by up to a
/// tenth of that cost for groups, and a third for pairs.
constexpr double most_bad_luck_of_groups = 0.05;
constexpr double most_bad_luck_of_pairs = 0.02;
/// As Rehearsal::cost_of_delay gives it. Periodic solving put a step off by up to a fifth of that.
constexpr double most_cost_of_delay = 0.025;

/// A step takes about a tenth of a microsecond, and a tenth of that for each further clock of a gang.
void check_size(const ReplaySetup& setup, const Folding& folding) {
  constexpr double most_steps = 1e9;
  const double steps =
      std::max(steps_to_replay(setup, folding.ranks), steps_to_replay(setup, folding.clocks()) / 10);
  if (steps > most_steps) {
    throw InputError(fmt::format(
        "{} ranks would be replayed one by one, with {} operations, and the limit is {}; use fewer GPUs or "
        "micro-batches, or let ranks fold: jitter, ECMP, random placement and --no-fold each set them apart",
        with_commas(std::max(folding.ranks.classes(), folding.clocks().classes())), abbreviated(steps),
        abbreviated(most_steps)));
  }
}

/// `is_unlike` is by class of channels.
bool luck_matters(const ReplaySetup& setup, const Partition& classes, const std::vector<bool>& is_unlike,
                  const Rehearsal& rehearsal) {
  const auto cost_for = [&](bool pairs) {
    std::vector<bool> is_chosen;
    for (size_t index = 0; const Channel& channel : setup.channels.all) {
      is_chosen.push_back(is_unlike[classes.class_of[index++]] &&
                          setup.trace.communicators[channel.communicator].pairs == pairs);
    }
    return std::ranges::count(is_chosen, true) > 0 ? rehearsal.cost_of_bad_luck(is_chosen) : 0;
  };
  return cost_for(false) > most_bad_luck_of_groups || cost_for(true) > most_bad_luck_of_pairs;
}

/// A transfer may be off by up to a period. It is zero if even a short period would matter.
Seconds solving_period(const Rehearsal& rehearsal) {
  for (const double solutions_in_a_step : {12e3, 48e3}) {
    const Seconds period = rehearsal.lone_step() / solutions_in_a_step;
    if (rehearsal.cost_of_delay(period) <= most_cost_of_delay) {
      return period;
    }
  }
  return {};
}

Reduction approximately(const ReplaySetup& setup, const Folding& exact, std::span<const JobTraffic> jobs) {
  Reduction reduction{fold_gangs(setup, exact), true};
  Folding& folding = reduction.folding;
  const std::vector<bool> is_unlike = unlike_routes(setup.channels, folding);
  // Under uneven loads, the members of a gang take turns to be the slowest.
  const bool is_uneven = !setup.trace.loads.empty();
  // No rehearsal can tell how jobs will meet.
  if (jobs.size() > 1) {
    if (is_uneven || std::ranges::count(is_unlike, true) > 0) {
      loosen_gangs(setup, exact, is_unlike, folding);
    }
    return reduction;
  }
  const Rehearsal rehearsal(setup, jobs.front().protocol);
  if (is_uneven || luck_matters(setup, folding.channels, is_unlike, rehearsal)) {
    loosen_gangs(setup, exact, is_unlike, folding);
  }
  reduction.solving_period = solving_period(rehearsal);
  reduction.sampling = plan_sampling(setup, folding.flows());
  if (reduction.sampling && rehearsal.exposure() > most_sampled_exposure) {
    reduction.sampling.reset();
  }
  return reduction;
}

}  // namespace

Reduction reduce(const ReplaySetup& setup, Channels& channels, std::span<const JobTraffic> jobs,
                 std::optional<bool> approximate) {
  Reduction reduction{fold(setup.trace, setup.machine, channels)};
  if (approximate ? *approximate : needs_approximation(setup, reduction.folding)) {
    release_unlikely_links(channels, *setup.machine.router);
    reduction = approximately(setup, reduction.folding, jobs);
  }
  check_size(setup, reduction.folding);
  return reduction;
}

void unfold(const ReplaySetup& setup, Reduction& reduction) {
  if (reduction.approximate) {
    reduction.folding.ranks = unfolded(setup.trace, setup.channels).ranks;
  } else {
    reduction.folding = unfolded(setup.trace, setup.channels);
  }
  check_size(setup, reduction.folding);
}

}  // namespace lockstep::sim
