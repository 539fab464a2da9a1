#include "sim/replay/reduction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/text.hpp"
#include "sim/replay/approximation.hpp"

namespace lockstep::sim {
namespace {

/// A step takes about a tenth of a microsecond, and a tenth of that for each further clock of a gang.
void check_size(const ReplaySetup& setup, const Folding& folding) {
  const double steps =
      std::max(steps_to_replay(setup, folding.ranks), steps_to_replay(setup, folding.clocks()) / 10);
  if (steps > most_replayed_steps) {
    throw InputError(fmt::format(
        "{} ranks would be replayed one by one, with {} operations, and the limit is {}; use fewer GPUs or "
        "micro-batches, or let ranks fold: jitter, ECMP, random placement and --no-fold each set them apart",
        with_commas(std::max(folding.ranks.classes(), folding.clocks().classes())), abbreviated(steps),
        abbreviated(most_replayed_steps)));
  }
}

}  // namespace

double steps_to_replay(const ReplaySetup& setup, const Partition& ranks) {
  double steps = 0;
  for (const int rank : ranks.first_member) {
    for (const Program::Stream& stream : setup.program_of(rank).streams) {
      steps += static_cast<double>(stream.steps.size()) * setup.steps_of(rank);
    }
  }
  return steps;
}

Reduction reduce(const ReplaySetup& setup, std::span<const JobTraffic> jobs, std::optional<bool> approximate,
                 const Progress& progress) {
  Reduction reduction{fold(setup.trace, setup.machine, setup.channels)};
  const bool is_large = needs_approximation(setup, reduction.folding);
  if (approximate.value_or(is_large)) {
    reduction = simplify(setup, std::move(reduction.folding), jobs, progress);
  }
  reduction.is_large = is_large;
  check_size(setup, reduction.folding);
  return reduction;
}

void unfold(const ReplaySetup& setup, Reduction& reduction) {
  if (reduction.is_approximate()) {
    reduction.folding.ranks = unfolded(setup.trace, setup.channels).ranks;
  } else {
    reduction.folding = unfolded(setup.trace, setup.channels);
  }
  check_size(setup, reduction.folding);
}

}  // namespace lockstep::sim
