#include "sim/replay/reduction.hpp"

#include <fmt/core.h>

#include <utility>

#include "common/text.hpp"
#include "sim/replay/approximation.hpp"
#include "sim/replay/gangs.hpp"

namespace lockstep::sim {
namespace {

/// Each step of each replayed rank takes about a fifth of a microsecond.
void check_size(const ReplaySetup& setup, const Folding& folding) {
  constexpr double most_steps = 1e9;
  const double steps = steps_to_replay(setup, folding);
  if (steps > most_steps) {
    throw InputError(fmt::format(
        "{} ranks would be replayed one by one, with {} operations, and the limit is {}; use fewer GPUs or "
        "micro-batches, or let ranks fold: jitter, ECMP, random placement and --no-fold each set them apart",
        with_commas(folding.ranks.classes()), abbreviated(steps), abbreviated(most_steps)));
  }
}

}  // namespace

Reduction reduce(const ReplaySetup& setup, Channels& channels, const ReplayOptions& options) {
  // The folded size decides even for a replay that does not fold, so that both give one answer.
  Folding folding = fold(setup.trace, setup.machine, channels);
  const std::optional<ExactCost> cost =
      options.approximate ? std::nullopt : std::optional(exact_cost(setup, folding));
  const bool approximate = options.approximate.value_or(cost != ExactCost::Low);
  if (approximate) {
    release_unlikely_links(channels, *setup.machine.router);
    folding = fold_gangs(setup, folding);
  }
  if (!options.fold && approximate) {
    folding.ranks = unfolded(setup.trace, channels).ranks;
  } else if (!options.fold) {
    folding = unfolded(setup.trace, channels);
  }
  check_size(setup, folding);
  return {std::move(folding), approximate, cost};
}

}  // namespace lockstep::sim
