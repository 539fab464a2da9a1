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

constexpr double most_cost_of_delay = 0.025;
constexpr double most_crowding_of_sends = 0.03;
constexpr double most_crowding_of_varied_sends = 0.15;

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

/// Groups that meet on the fabric in every layer fall into rhythms, which the least delay can change. Pauses
/// do the same to any traffic.
bool falls_into_rhythms(const ReplaySetup& setup) {
  constexpr size_t fewest_in_a_rhythm = 8;
  const auto meets_in_every_layer = [&](const Channel& channel) {
    const int rank = channel.ranks.front();
    const Exchanges::Program& program = setup.exchanges.of_rank(rank);
    const std::optional<int> port = program.find({channel.communicator});
    if (!port || setup.trace.communicators[channel.communicator].pairs ||
        setup.program_of(rank).steps_on_port[*port] < fewest_in_a_rhythm) {
      return false;
    }
    // The long rings of data and context parallelism have shown no such rhythm.
    const workloads::Purpose purpose = setup.exchanges.purposes[program.exchanges[*port].front()];
    const bool is_calm = purpose == workloads::Purpose::Dp || purpose == workloads::Purpose::Cp;
    return std::ranges::any_of(channel.patterns, [&](const Pattern& pattern) {
      return pattern.wire.nic.value > 0 && (pattern.independent || !is_calm);
    });
  };
  return setup.channels.pauses || std::ranges::any_of(setup.channels.all, meets_in_every_layer);
}

/// A transfer may be off by up to a period. It is zero if even a short period would matter.
Seconds solving_period(const platforms::Cluster& cluster, const Folding& folding,
                       const Rehearsal& rehearsal) {
  // Sends that crowd each other fall into rhythms too. That is weaker where a flow stands for sends on many
  // hashed routes. Where their rivals are random, a short period is enough.
  const auto* placement = std::get_if<platforms::Placement>(&cluster.placement);
  const bool meet_at_random = placement != nullptr && *placement == platforms::Placement::Random;
  const bool vary = meet_at_random || (cluster.fabric.routing == topology::Routing::Ecmp && folding.gangs);
  const bool is_crowded =
      rehearsal.cost_of_crowded_sends() > (vary ? most_crowding_of_varied_sends : most_crowding_of_sends);
  for (const auto& [solutions, is_enough] :
       {std::pair(12e3, !is_crowded), {48e3, !is_crowded || meet_at_random}}) {
    const Seconds period = rehearsal.lone_step() / solutions;
    if (is_enough && rehearsal.cost_of_delay(period) <= most_cost_of_delay) {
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
  if (!falls_into_rhythms(setup)) {
    reduction.solving_period = solving_period(setup.machine.cluster, reduction.folding, rehearsal);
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
