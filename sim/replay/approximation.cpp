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

/// What gangs of one kind can bear.
struct GangLimits {
  Rehearsal::BadLuck bad_luck;
  double stagger = 0;

  bool allow(const Rehearsal::BadLuck& found, double found_stagger) const {
    return found.of_groups <= bad_luck.of_groups && found.of_pairs <= bad_luck.of_pairs &&
           found_stagger <= stagger;
  }
};
constexpr GangLimits tight_gangs = {{.of_groups = 0.05, .of_pairs = 0.02}, 0.0018};
constexpr GangLimits loose_gangs = {{.of_groups = 0.05, .of_pairs = 0.25}, 0.005};

/// Sampling misjudges how much sends and collectives slow each other.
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
  const double stagger = rehearsal.cost_of_stagger(folding);
  // Loose gangs are better than no answer.
  if (!loose_gangs.allow(bad_luck, stagger) && steps_to_replay(setup, exact.ranks) <= most_replayed_steps) {
    return std::nullopt;
  }
  // Under uneven loads, the members take turns to be the slowest. No rehearsal can tell how jobs will meet.
  if (!tight_gangs.allow(bad_luck, stagger) || !setup.trace.loads.empty() ||
      (has_neighbours && std::ranges::count(is_unlike, true) > 0)) {
    loosen_gangs(setup, exact, is_unlike, folding);
  }
  return folding;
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
  std::optional<Folding> gangs = gangs_of(setup, exact, rehearsal, jobs.size() > 1);
  Reduction reduction{gangs ? std::move(*gangs) : std::move(exact)};
  if (jobs.size() == 1) {
    reduction.sampling = plan_sampling(setup, reduction.folding.flows());
  }
  if (reduction.sampling && rehearsal.exposure() > most_sampled_exposure) {
    reduction.sampling.reset();
  }
  return reduction;
}

}  // namespace lockstep::sim
