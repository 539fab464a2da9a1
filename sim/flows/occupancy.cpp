#include "sim/flows/occupancy.hpp"

#include <algorithm>

namespace lockstep::sim {

namespace {

void note_peak(double& peak, double rate, double& since, double now) {
  if (now - since > shortest_lasting_s) {
    peak = std::max(peak, rate);
  }
  since = now;
}

double demand_of(const Presence& presence) {
  return presence.held_weight() * presence.occupant->lone_rate;
}

void hold(Presence& presence) {
  if (presence.kind == Presence::Kind::Held) {
    presence.occupant->enforced.push_back(&presence);
  }
}

}  // namespace

void Occupancy::enter(Presence& presence, double now) {
  OccupiedLink& link = *presence.link;
  if (link.present.size() == 1) {
    Presence& first = link.present.front();
    first.occupant->shared.push_back(first);
    link.rate = first.weight * first.occupant->rate;
    link.rate_since = now;
    link.load = first.held_weight() * first.occupant->rate;
  }
  if (!link.present.empty()) {
    presence.occupant->shared.push_back(presence);
  }
  link.present.push_back(presence);
  link.demand += demand_of(presence);
  if (link.enforced) {
    hold(presence);
  }
  if (presence.kind == Presence::Kind::Paused) {
    ++link.paused;
    note_change(link);
  }
}

void Occupancy::leave(Presence& presence, double now) {
  const auto stop_sharing = [](Presence& each) {
    each.occupant->shared.erase(each.occupant->shared.iterator_to(each));
  };
  OccupiedLink& link = *presence.link;
  link.present.erase(link.present.iterator_to(presence));
  link.peak = std::max(link.peak, presence.weight * presence.occupant->highest_rate);
  link.paused -= presence.kind == Presence::Kind::Paused ? 1 : 0;
  link.demand = link.present.empty() ? 0 : link.demand - demand_of(presence);
  if (!link.present.empty()) {
    stop_sharing(presence);
  }
  if (link.present.size() == 1) {
    note_peak(link.peak, link.rate, link.rate_since, now);
    stop_sharing(link.present.front());
    link.demand = demand_of(link.present.front());
  }
  if (link.enforced && presence.kind == Presence::Kind::Held) {
    std::erase(presence.occupant->enforced, &presence);
    if (!exceeds(link.demand, link.capacity)) {
      link.enforced = false;
      for (const Presence& other : link.present) {
        std::erase(other.occupant->enforced, &other);
      }
    }
  }
}

void Occupancy::run_at(Occupant& occupant, double rate, double now) {
  const double change = rate - occupant.rate;
  if (change == 0) {
    return;
  }
  note_peak(occupant.highest_rate, occupant.rate, occupant.rate_since, now);
  occupant.rate = rate;
  moved.push_back(&occupant);
  for (const Presence& presence : occupant.shared) {
    OccupiedLink& link = *presence.link;
    note_peak(link.peak, link.rate, link.rate_since, now);
    link.rate += presence.weight * change;
    link.load += presence.held_weight() * change;
    note_change(link);
  }
}

void Occupancy::enforce(OccupiedLink& link) {
  link.enforced = true;
  std::ranges::for_each(link.present, hold);
}

}  // namespace lockstep::sim
