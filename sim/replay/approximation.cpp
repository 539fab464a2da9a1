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

constexpr Rehearsal::BadLuck most_bad_luck = {.of_groups = 0.05, .of_pairs = 0.25};
constexpr double most_bad_luck_of_tight_pairs = 0.02;
constexpr double most_stagger = 0.0018;

/// On a busy fabric, transfers also meet those of other communicators, which no rehearsal foresees. The step
/// can then turn on just when each of them starts.
constexpr double exposure_when_busy = 0.25;
constexpr double most_bad_luck_when_busy = 0.01;
constexpr double most_crowding_when_busy = 0.25;

/// Sampling misjudges how much sends and collectives slow each other.
constexpr double most_sampled_exposure = 0.05;

bool would_drift_apart(const Rehearsal& rehearsal, const Folding& gangs, const Rehearsal::BadLuck& luck) {
  const bool is_congested = rehearsal.exposure() > exposure_when_busy &&
                            (luck.of_groups + luck.of_pairs > most_bad_luck_when_busy ||
                             rehearsal.cost_of_crowding() > most_crowding_when_busy);
  return is_congested || luck.of_groups > most_bad_luck.of_groups || luck.of_pairs > most_bad_luck.of_pairs ||
         rehearsal.cost_of_stagger(gangs) > most_stagger;
}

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
  const Rehearsal::BadLuck luck = rehearsal.cost_of_bad_luck(folding.channels, is_unlike);
  if (would_drift_apart(rehearsal, folding, luck)) {
    if (steps_to_replay(setup, exact.ranks) <= most_replayed_steps) {
      return;
    }
    // Loose gangs are better than no answer.
    reduction.is_rough = true;
  }
  // Under uneven loads, the members take turns to be the slowest. No rehearsal can tell how jobs will meet.
  if (reduction.is_rough || luck.of_pairs > most_bad_luck_of_tight_pairs || !setup.trace.loads.empty() ||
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
