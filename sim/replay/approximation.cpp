#include "sim/replay/approximation.hpp"

#include <algorithm>
#include <utility>

#include "sim/replay/gangs.hpp"
#include "sim/replay/rehearsal.hpp"

namespace lockstep::sim {
namespace {

/// In steps of a rank. A transfer between domains costs several, and one more for each link that it crosses.
constexpr double most_exact_work = 1e7;
constexpr double work_of_a_transfer = 10;

// The limits below are on what a rehearsal finds. They come from comparing thousands of jobs with their exact
// replays, and aim at an error under 1%.

/// What would set the members of a gang apart, as shares of the step. See Rehearsal.
struct Drift {
  Rehearsal::BadLuck bad_luck;
  double stagger = 0;

  bool is_within(const Drift& limits) const {
    return bad_luck.of_groups <= limits.bad_luck.of_groups && bad_luck.of_pairs <= limits.bad_luck.of_pairs &&
           stagger <= limits.stagger;
  }
};
constexpr Drift most_in_tight_gangs = {{.of_groups = 0.05, .of_pairs = 0.02}, 0.0018};
constexpr Drift most_in_loose_gangs = {{.of_groups = 0.05, .of_pairs = 0.25}, 0.005};

/// On a busy fabric, transfers also meet those of other communicators, which no rehearsal foresees. The step
/// can then turn on just when each of them starts.
bool is_congested(const Rehearsal& rehearsal, const Drift& drift) {
  return rehearsal.exposure() > 0.25 &&
         (drift.bad_luck.of_pairs > 0.01 || rehearsal.cost_of_crowding() > 0.25);
}

/// Sampling misjudges how much sends and collectives slow each other.
constexpr double most_sampled_exposure = 0.05;

/// Leaves the folding as it is if no classes can be joined, or if their members would drift too far apart.
void form_gangs(const ReplaySetup& setup, const Rehearsal& rehearsal, bool has_neighbours,
                Reduction& reduction) {
  const Folding& exact = reduction.folding;
  Folding folding = fold_gangs(setup, exact);
  if (folding.ranks.classes() == exact.ranks.classes() &&
      folding.channels.classes() == exact.channels.classes()) {
    return;
  }
  const std::vector<bool> is_unlike = unlike_routes(setup.channels, folding);
  const Drift drift{rehearsal.cost_of_bad_luck(folding.channels, is_unlike),
                    rehearsal.cost_of_stagger(folding)};
  if (!drift.is_within(most_in_loose_gangs) || is_congested(rehearsal, drift)) {
    if (steps_to_replay(setup, exact.ranks) <= most_replayed_steps) {
      return;
    }
    // Loose gangs are better than no answer.
    reduction.is_rough = true;
  }
  // Under uneven loads, the members take turns to be the slowest. No rehearsal can tell how jobs will meet.
  if (reduction.is_rough || !drift.is_within(most_in_tight_gangs) || !setup.trace.loads.empty() ||
      (has_neighbours && std::ranges::count(is_unlike, true) > 0)) {
    loosen_gangs(setup, exact, is_unlike, folding);
  }
  reduction.folding = std::move(folding);
}

}  // namespace

bool needs_approximation(const ReplaySetup& setup, const Folding& folding) {
  double work = steps_to_replay(setup, folding.ranks);
  std::vector<int> last_user(folding.links.classes(), -1);
  for (const int index : folding.channels.first_member) {
    const Channel& channel = setup.channels.all[index];
    int links = 0;
    bool leaves_domain = false;
    for (const Pattern& pattern : channel.patterns) {
      leaves_domain = leaves_domain || pattern.wire.nic.value > 0;
      for (const Pattern::Use& use : pattern.uses) {
        links += std::exchange(last_user[folding.links.class_of[use.link]], index) != index ? 1 : 0;
      }
    }
    if (leaves_domain) {
      work += (work_of_a_transfer + links) * static_cast<double>(setup.transfers_on(channel)) *
              setup.steps_of(channel.ranks.front());
    }
  }
  return work > most_exact_work;
}

Reduction simplify(const ReplaySetup& setup, Folding exact, std::span<const JobTraffic> jobs) {
  const Rehearsal rehearsal(setup, jobs);
  Reduction reduction{std::move(exact)};
  form_gangs(setup, rehearsal, jobs.size() > 1, reduction);
  if (jobs.size() == 1 && rehearsal.exposure() <= most_sampled_exposure) {
    reduction.sampling = plan_sampling(setup, reduction.folding.flows());
  }
  return reduction;
}

}  // namespace lockstep::sim
