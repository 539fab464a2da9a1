#include "sim/flows/local_problem.hpp"

#include <algorithm>
#include <limits>

namespace lockstep::sim {

void LocalProblem::solve(std::span<Occupant* const> flows, double now) {
  gather_links(flows);
  for (const Occupant* flow : flows) {
    unknowns_.push_back(pose(*flow));
  }
  solver_.solve();
  for (const Unknown* unknown = unknowns_.data(); Occupant * flow : flows) {
    occupancy_.run_at(
        *flow, unknown->variable != nullptr ? solver_.rate_of(unknown->variable) : unknown->bound, now);
    for (const double level = flow->level(); const Presence* presence : flow->enforced) {
      double& highest = links_[presence->link->in_problem].level;
      highest = std::max(highest, level);
    }
    ++unknown;
  }
  for (const Unknown* unknown = unknowns_.data(); Occupant * flow : flows) {
    flow->set_bottleneck(exceeds(unknown->bound, flow->rate) ? bottleneck_of(*flow) : unknown->bounded_by);
    if (flow->bottleneck != nullptr) {
      occupancy_.note_change(*flow->bottleneck);
    }
    ++unknown;
  }
  std::ranges::for_each(links_, [](const Link& link) { link.occupied->in_problem = -1; });
  links_.clear();
  unknowns_.clear();
  solver_.clear();
}

void LocalProblem::gather_links(std::span<Occupant* const> flows) {
  for (const Occupant* flow : flows) {
    for (const Presence* presence : flow->enforced) {
      OccupiedLink& occupied = *presence->link;
      if (occupied.in_problem < 0) {
        occupied.in_problem = static_cast<int>(links_.size());
        links_.push_back({&occupied, occupied.capacity - occupied.load});
      }
      links_[occupied.in_problem].room += presence->weight * flow->rate;
      ++links_[occupied.in_problem].flows;
    }
  }
  for (Link& link : links_) {
    // The solver takes a bound of zero for no bound at all.
    constexpr double least_share = 1e-13;
    link.room = std::max(link.room, link.occupied->capacity * least_share);
    link.constraint = link.flows > 1 ? solver_.add_constraint(link.room) : nullptr;
  }
}

LocalProblem::Unknown LocalProblem::pose(const Occupant& flow) {
  Unknown unknown{flow.lone_rate};
  const auto bound_by = [&](OccupiedLink* link, double rate) {
    // A link's level is zero only while its own flows are starved, and it must not stop others for good.
    if (rate > 0 && exceeds(unknown.bound, rate)) {
      unknown = {rate, link};
    }
  };
  size_t contended = 0;
  for (const Presence* presence : flow.enforced) {
    if (const Link& link = links_[presence->link->in_problem]; link.constraint != nullptr) {
      ++contended;
    } else {
      bound_by(link.occupied, link.room / presence->weight);
    }
  }
  for (const Presence& pause : flow.pauses) {
    bound_by(pause.link, pause.link->pausing_level() * flow.weight);
  }
  if (contended > 0) {
    unknown.variable = solver_.add_variable(flow.weight, unknown.bound, contended);
    for (const Presence* presence : flow.enforced) {
      if (const Link& link = links_[presence->link->in_problem]; link.constraint != nullptr) {
        solver_.attach(unknown.variable, link.constraint, presence->weight);
      }
    }
  }
  return unknown;
}

OccupiedLink* LocalProblem::bottleneck_of(const Occupant& flow) const {
  OccupiedLink* best = nullptr;
  double best_fit = -1;
  for (const double level = flow.level(); const Presence* presence : flow.enforced) {
    OccupiedLink& link = *presence->link;
    const double highest = links_[link.in_problem].level;
    if (const double fit = std::min(link.load / link.capacity, highest > 0 ? level / highest : 1);
        fit > best_fit) {
      best = &link;
      best_fit = fit;
    }
  }
  return best;
}

}  // namespace lockstep::sim
