#include "sim/replay/gangs.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>

#include "common/random.hpp"
#include "sim/replay/joint_patterns.hpp"
#include "sim/replay/refinement.hpp"

namespace lockstep::sim {

namespace {

/// How often a group must meet to make a gang. It must be the program's busiest, and meet in each pass of the
/// pipeline, since the members' delays would otherwise add up along different pipelines.
size_t fewest_meetings(const ReplaySetup& setup, int index) {
  const Exchanges::Program& program = setup.exchanges.programs[index];
  size_t passes = 0;
  size_t busiest = 1;
  for (size_t port = 0; port < program.ports.size(); ++port) {
    const size_t steps = setup.programs[index].steps_on_port[port];
    if (!setup.trace.communicators[program.ports[port].communicator].pairs) {
      busiest = std::max(busiest, steps);
    } else if (!program.ports[port].receives &&
               setup.exchanges.purposes[program.exchanges[port].front()] == workloads::Purpose::Pp) {
      passes += steps;
    }
  }
  return std::max(passes, busiest);
}

/// Equal for the ranks of a gang.
std::vector<std::uint64_t> gang_colours(const ReplaySetup& setup, const Partition& exact) {
  std::vector<size_t> fewest(setup.programs.size());
  for (int program = 0; program < std::ssize(fewest); ++program) {
    fewest[program] = fewest_meetings(setup, program);
  }
  const std::vector<int>& program_of = setup.exchanges.program_of_rank;
  boost::disjoint_sets_with_storage<> gangs(exact.classes());
  for (const Channel& channel : setup.channels.all) {
    const int first = channel.ranks.front();
    if (setup.is_pair(channel) || setup.transfers_on(channel) < fewest[program_of[first]]) {
      continue;
    }
    for (const int rank : channel.ranks) {
      if (program_of[rank] == program_of[first]) {
        gangs.union_set(exact.class_of[first], exact.class_of[rank]);
      }
    }
  }
  std::vector<std::uint64_t> colours;
  for (const int rank_class : exact.class_of) {
    colours.push_back(mix(gangs.find_set(rank_class)));
  }
  return colours;
}

Partition links_by_users(const ReplaySetup& setup, const Partition& channel_classes) {
  const std::vector<topology::Link>& links = setup.machine.router->links();
  std::vector<std::uint64_t> colours(links.size());
  for (size_t link = 0; link < links.size(); ++link) {
    colours[link] = mix(mix(links[link].stage), hash_of(setup.channels.capacities[link].value));
  }
  const std::vector<std::vector<int>> members = members_of(channel_classes);
  JointPatterns joint(setup.channels);
  for (int index = 0; index < channel_classes.classes(); ++index) {
    for (size_t pattern = 0; pattern < setup.channels.all[members[index].front()].patterns.size();
         ++pattern) {
      for (const Pattern::Use& use : joint.of(members[index], pattern).uses) {
        colours[use.link] =
            mix(colours[use.link], mix(mix(index, 2 * pattern + (use.held ? 1 : 0)), hash_of(use.weight)));
      }
    }
  }
  return partition_of(Colouring(std::move(colours)).classes());
}

}  // namespace

Folding fold_gangs(const ReplaySetup& setup, const Folding& exact) {
  // Refinement splits a gang whose members do not have their peers in the same gangs.
  Folding folding = fold_by_membership(setup.trace, setup.channels, gang_colours(setup, exact.ranks));
  folding.gangs = {folding.ranks, folding.channels, folding.channels};
  folding.links = links_by_users(setup, folding.channels);
  return folding;
}

void loosen_gangs(const ReplaySetup& setup, const Folding& exact, const std::vector<bool>& is_unlike,
                  Folding& folding) {
  std::vector<std::uint64_t> colours;
  for (int channel = 0; channel < std::ssize(setup.channels.all); ++channel) {
    const int joined = folding.channels.class_of[channel];
    const bool has_own_flow = is_unlike[joined] || !setup.is_pair(setup.channels.all[channel]);
    colours.push_back(has_own_flow ? mix(mix(joined), exact.channels.class_of[channel]) : mix(joined));
  }
  folding.gangs = {exact.ranks, exact.channels, partition_of(Colouring(std::move(colours)).classes())};
  if (folding.flows().classes() > folding.channels.classes()) {
    folding.links = links_by_users(setup, folding.flows());
  }
}

std::vector<bool> unlike_routes(const Channels& channels, const Folding& folding) {
  std::vector<bool> is_unlike(folding.channels.classes());
  std::vector<std::uint64_t> routes(channels.all.size());
  for (size_t index = 0; index < routes.size(); ++index) {
    for (const Pattern& pattern : channels.all[index].patterns) {
      for (const Pattern::Use& use : pattern.uses) {
        routes[index] += mix(mix(folding.links.class_of[use.link]), hash_of(use.weight));
      }
    }
    const int joined = folding.channels.class_of[index];
    if (routes[index] != routes[folding.channels.first_member[joined]]) {
      is_unlike[joined] = true;
    }
  }
  return is_unlike;
}

}  // namespace lockstep::sim
