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

/// As Rehearsal::cost_of_bad_luck gives it. Tight gangs were off by up to a tenth of that in the jobs that
/// were compared.
constexpr double most_bad_luck = 0.05;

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

/// Nothing if tight gangs will do.
std::optional<std::vector<Parting>> plan_partings(const ReplaySetup& setup, const Folding& tight,
                                                  const Rehearsal& rehearsal, bool has_one_job) {
  const std::vector<bool> is_unlike = unlike_routes(setup.channels, tight);
  const auto is_pair = [&](int channel) {
    return setup.trace.communicators[setup.channels.all[channel].communicator].pairs;
  };
  const auto luck_matters = [&](bool of_pairs) {
    std::vector<bool> is_meant;
    for (int channel = 0; const int joined : tight.channels.class_of) {
      is_meant.push_back(is_pair(channel++) == of_pairs && is_unlike[joined]);
    }
    // A rehearsal cannot tell how jobs will meet.
    return std::ranges::count(is_meant, true) > 0 &&
           (!has_one_job || rehearsal.cost_of_bad_luck(is_meant) > most_bad_luck);
  };
  const bool parts_groups = luck_matters(false);
  // Under uneven loads, the members of a gang take turns to be the slowest.
  if (!parts_groups && setup.trace.loads.empty() && !luck_matters(true)) {
    return std::nullopt;
  }
  std::vector<Parting> partings;
  for (int joined = 0; const int channel : tight.channels.first_member) {
    // Sends are too many for each to have a flow.
    const Parting parting =
        is_pair(channel) ? Parting::ByLuck : (parts_groups ? Parting::Wholly : Parting::None);
    partings.push_back(is_unlike[joined++] ? parting : Parting::None);
  }
  return partings;
}

Reduction approximately(const ReplaySetup& setup, const Folding& exact, std::span<const JobTraffic> jobs) {
  Reduction reduction{fold_gangs(setup, exact), true};
  Folding& folding = reduction.folding;
  const Rehearsal rehearsal(setup, jobs);
  if (const auto partings = plan_partings(setup, folding, rehearsal, jobs.size() == 1)) {
    loosen_gangs(setup, exact, *partings, folding);
  }
  if (jobs.size() == 1 && rehearsal.exposure() <= most_sampled_exposure) {
    reduction.sampling = plan_sampling(setup, folding.flows());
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
