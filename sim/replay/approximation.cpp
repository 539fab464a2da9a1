#include "sim/replay/approximation.hpp"

#include <algorithm>
#include <utility>

#include "sim/replay/gangs.hpp"
#include "sim/replay/rehearsal.hpp"

namespace lockstep::sim {
namespace {

/// Flows times the links that they may be coupled to.
constexpr double most_exact_work = 5e8;
constexpr double most_exact_steps = 1e7;

// The most that a rehearsal may find. Each stands with the share of its finding by which the simplification
// put a step off, at worst, in the jobs that were compared.
/// A fifth, with gangs of either kind.
constexpr double most_bad_luck_of_groups = 0.05;
/// A third, with tight gangs.
constexpr double most_bad_luck_of_pairs = 0.02;
/// Five times as much with tight gangs, and twice as much with loose ones.
constexpr double most_stagger_if_tight = 0.0018;
constexpr double most_stagger_if_loose = 0.004;
/// A fifth.
constexpr double most_cost_of_delay = 0.025;
/// A fifth, since sampling misjudges how much sends and collectives slow each other.
constexpr double most_sampled_exposure = 0.05;

/// Nothing if no classes can be joined, or if their members would drift too far apart.
std::optional<Folding> gangs_of(const ReplaySetup& setup, const Folding& exact, const Rehearsal& rehearsal,
                                bool has_neighbours) {
  Folding folding = fold_gangs(setup, exact);
  if (folding.ranks.classes() == exact.ranks.classes() &&
      folding.channels.classes() == exact.channels.classes()) {
    return std::nullopt;
  }
  const std::vector<bool> is_unlike = unlike_routes(setup.channels, folding);
  const Rehearsal::BadLuck bad_luck = rehearsal.cost_of_bad_luck(folding.channels, is_unlike);
  const double stagger = rehearsal.cost_of_stagger(folding.ranks);
  const bool drifts = bad_luck.of_groups > most_bad_luck_of_groups || stagger > most_stagger_if_loose;
  // Loose gangs are better than no answer.
  if (drifts && steps_to_replay(setup, exact.ranks) <= most_replayed_steps) {
    return std::nullopt;
  }
  const bool takes_turns = !setup.trace.loads.empty() || stagger > most_stagger_if_tight ||
                           bad_luck.of_pairs > most_bad_luck_of_pairs;
  // No rehearsal can tell how jobs will meet.
  if (drifts || takes_turns || (has_neighbours && std::ranges::count(is_unlike, true) > 0)) {
    loosen_gangs(setup, exact, is_unlike, folding);
  }
  return folding;
}

/// Pauses, and the many flows of NCCL's all-to-all between domains, make groups fall into rhythms that the
/// least delay can change.
bool falls_into_rhythms(const Channels& channels) {
  return channels.pauses || std::ranges::any_of(channels.all, [](const Channel& channel) {
           return std::ranges::any_of(channel.patterns, [](const Pattern& pattern) {
             return pattern.independent && pattern.wire.nic.value > 0;
           });
         });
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

}  // namespace

bool needs_approximation(const ReplaySetup& setup, const Folding& folding) {
  double flows = 0;
  double coupled = 0;
  std::vector<int> last_user(folding.links.classes(), -1);
  for (const int index : folding.channels.first_member) {
    const Channel& channel = setup.channels.all[index];
    int links = 0;
    bool leaves_domain = false;
    for (const Pattern& pattern : channel.patterns) {
      leaves_domain = leaves_domain || pattern.wire.nic.value > 0;
      for (const Pattern::Use& use : pattern.uses) {
        if (use.held && !pattern.independent) {
          links += std::exchange(last_user[folding.links.class_of[use.link]], index) != index ? 1 : 0;
        }
      }
    }
    const int rank = channel.ranks.front();
    const std::optional<int> port = setup.exchanges.of_rank(rank).find({channel.communicator});
    if (leaves_domain && port) {
      coupled += links;
      flows += static_cast<double>(setup.program_of(rank).steps_on_port[*port]) * setup.steps_of(rank);
    }
  }
  return flows * coupled > most_exact_work || steps_to_replay(setup, folding.ranks) > most_exact_steps;
}

Reduction simplify(const ReplaySetup& setup, Folding exact, std::span<const JobTraffic> jobs) {
  const Rehearsal rehearsal(setup, jobs);
  std::optional<Folding> gangs = gangs_of(setup, exact, rehearsal, jobs.size() > 1);
  Reduction reduction{gangs ? std::move(*gangs) : std::move(exact)};
  if (!falls_into_rhythms(setup.channels)) {
    reduction.solving_period = solving_period(rehearsal);
  }
  if (jobs.size() == 1) {
    reduction.sampling = plan_sampling(setup, reduction.folding.flows());
  }
  if (reduction.sampling && rehearsal.exposure() > most_sampled_exposure) {
    reduction.sampling.reset();
  }
  return reduction;
}

}  // namespace lockstep::sim
