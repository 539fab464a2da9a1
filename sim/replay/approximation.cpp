#include "sim/replay/approximation.hpp"

#include <algorithm>
#include <array>
#include <limits>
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

/// The more a step depends on the fabric, the more it turns on just which transfers meet, and when. No
/// rehearsal foresees that, so the limits are tighter there.
struct Limits {
  double exposure = 0;
  /// Gangs are parted if the bad luck of groups or of pairs, or crowding, costs more than this.
  double groups = 0;
  double pairs = 0;
  double crowding = 0;
  /// They are loose if that of pairs costs more. One flow gives all its pairs the luck of the worst, and
  /// then lingers on their links, which has overstated steps by nearly twice this much.
  double tight_pairs = 0;
};
constexpr double any = std::numeric_limits<double>::infinity();
constexpr std::array<Limits, 3> limits_by_exposure = {{
    {.exposure = 0.05, .groups = 0.05, .pairs = 0.15, .crowding = any, .tight_pairs = 0.004},
    {.exposure = 0.25, .groups = 0.05, .pairs = 0.02, .crowding = any, .tight_pairs = 0.006},
    {.exposure = any, .groups = 0.005, .pairs = 0.005, .crowding = 0.25, .tight_pairs = any},
}};
constexpr double most_stagger = 0.0018;

/// Sampling misjudges how often sends meet each other.
constexpr double most_sampled_exposure = 0.05;
constexpr double most_bad_luck_of_sampled_pairs = 0.04;

const Limits& limits_for(const Rehearsal& rehearsal) {
  return *std::ranges::lower_bound(limits_by_exposure, rehearsal.exposure(), {}, &Limits::exposure);
}

bool would_drift_apart(const Rehearsal& rehearsal, const Folding& gangs, const Rehearsal::BadLuck& luck) {
  const Limits& most = limits_for(rehearsal);
  // Where crowding has no limit, it need not be rehearsed.
  return luck.of_groups > most.groups || luck.of_pairs > most.pairs ||
         (most.crowding < any && rehearsal.cost_of_crowding() > most.crowding) ||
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
  if (reduction.is_rough || luck.of_pairs > limits_for(rehearsal).tight_pairs || !setup.trace.loads.empty() ||
      (has_neighbours && std::ranges::count(is_unlike, true) > 0)) {
    loosen_gangs(setup, exact, is_unlike, folding);
  }
  reduction.folding = std::move(folding);
}

std::optional<Sampling> safe_sampling(const ReplaySetup& setup, const Rehearsal& rehearsal,
                                      const Partition& flows) {
  if (rehearsal.exposure() > most_sampled_exposure) {
    return std::nullopt;
  }
  std::optional<Sampling> sampling = plan_sampling(setup, flows);
  if (sampling &&
      rehearsal.cost_of_bad_luck(flows, sampling->is_frequent).of_pairs > most_bad_luck_of_sampled_pairs) {
    return std::nullopt;
  }
  return sampling;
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

Reduction simplify(const ReplaySetup& setup, Folding exact, std::span<const JobTraffic> jobs,
                   const Progress& progress) {
  const Rehearsal rehearsal(setup, jobs, progress);
  Reduction reduction{std::move(exact)};
  form_gangs(setup, rehearsal, jobs.size() > 1, reduction);
  if (jobs.size() == 1) {
    reduction.sampling = safe_sampling(setup, rehearsal, reduction.folding.flows());
  }
  return reduction;
}

}  // namespace lockstep::sim
