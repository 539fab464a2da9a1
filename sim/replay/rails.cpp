#include "sim/replay/rails.hpp"

#include <algorithm>
#include <set>

#include "sim/replay/refinement.hpp"

namespace lockstep::sim {
namespace {

/// Whether the numbers come in runs, each of which starts at a multiple of `rails` and counts up.
bool has_whole_runs(std::span<const int> numbers, int rails) {
  for (; std::ssize(numbers) >= rails; numbers = numbers.subspan(rails)) {
    for (int rail = 0; rail < rails; ++rail) {
      if (numbers[rail] != numbers.front() + rail) {
        return false;
      }
    }
    if (numbers.front() % rails != 0) {
      return false;
    }
  }
  return numbers.empty();
}

bool repeats_on_each_rail(const workloads::Communicator& communicator, int ranks, int rails) {
  std::vector<const std::vector<int>*> led_by(ranks);
  for (const std::vector<int>& group : communicator.groups) {
    led_by[group.front()] = &group;
  }
  for (int first = 0; first < ranks; first += rails) {
    const std::vector<int>* model = led_by[first];
    const bool stays_on_rail =
        model != nullptr && std::ranges::all_of(*model, [&](int rank) { return rank % rails == 0; });
    if (model != nullptr && !stays_on_rail && (communicator.pairs || !has_whole_runs(*model, rails))) {
      return false;
    }
    for (int rail = 1; rail < rails; ++rail) {
      const std::vector<int>* copy = led_by[first + rail];
      const auto is_shifted = [&](int rank, int shifted) { return rank + rail == shifted; };
      if (stays_on_rail ? copy == nullptr || !std::ranges::equal(*model, *copy, is_shifted)
                        : copy != nullptr) {
        return false;
      }
    }
  }
  return true;
}

std::vector<int> find_stand_ins(const workloads::Trace& trace, const Machine& machine, int rails) {
  const auto are_alike = [&](int one, int other) {
    const auto agree = [&](const auto& of_rank) {
      for (int first = 0; first < trace.ranks(); first += rails) {
        if (of_rank[first + one] != of_rank[first + other]) {
          return false;
        }
      }
      return true;
    };
    return agree(machine.slowdown_of_rank) && agree(trace.program_of_rank) &&
           std::ranges::all_of(trace.loads, agree, &workloads::Load::of_rank);
  };
  std::vector<int> stand_ins(rails);
  for (int rail = 1; rail < rails; ++rail) {
    while (stand_ins[rail] < rail && !are_alike(stand_ins[rail], rail)) {
      ++stand_ins[rail];
    }
  }
  return stand_ins;
}

}  // namespace

Rails::Rails(const workloads::Trace& trace, const Machine& machine) {
  const int node = machine.cluster.gpus_per_node.value_or(1);
  for (int rails = node; rails > 1 && !has_copies(); --rails) {
    const auto repeats = [&](const workloads::Communicator& communicator) {
      return repeats_on_each_rail(communicator, trace.ranks(), rails);
    };
    if (node % rails != 0 || !has_whole_runs(std::span(machine.gpu_of_rank).first(trace.ranks()), rails)) {
      continue;
    }
    stand_ins_ = find_stand_ins(trace, machine, rails);
    const bool any_is_copy = std::set(stand_ins_.begin(), stand_ins_.end()).size() < stand_ins_.size();
    if (any_is_copy && std::ranges::all_of(trace.communicators, repeats)) {
      twins_ = machine.router->twin_links(rails);
    }
  }
  place_of_link_.assign(has_copies() ? machine.router->links().size() : 0, shared);
  for (int place = 0; place < std::ssize(twins_); ++place) {
    place_of_link_[twins_[place]] = place;
  }
}

bool Rails::add_copies(std::span<const int> group, std::vector<topology::LinkLoad>& loads) const {
  if (!has_copies()) {
    return true;
  }
  const int rail = rail_of(group.front());
  if (group.size() > 1 && rail_of(group[1]) != rail) {
    const bool are_alike = loads_twins_alike(loads);
    std::erase_if(loads, [&](const topology::LinkLoad& load) {
      const int place = place_of_link_[load.link];
      return place != shared && stand_in(place) != place;
    });
    return are_alike;
  }
  const auto copies = static_cast<double>(std::ranges::count(stand_ins_, rail));
  for (auto& [link, weight] : loads) {
    if (place_of_link_[link] == shared) {
      weight *= copies;
    } else if (rail_of(place_of_link_[link]) != rail) {
      return false;
    }
  }
  return true;
}

bool Rails::loads_twins_alike(std::span<const topology::LinkLoad> loads) const {
  // Each row adds nothing to this sum if, and in all likelihood only if, its links have equal weights.
  std::uint64_t balance = 0;
  for (const auto [link, weight] : loads) {
    if (const int place = place_of_link_[link]; place != shared) {
      const int next = place - rail_of(place) + rail_of(place + 1);
      balance += mix(mix(place), hash_of(weight)) - mix(mix(next), hash_of(weight));
    }
  }
  return balance == 0;
}

}  // namespace lockstep::sim
