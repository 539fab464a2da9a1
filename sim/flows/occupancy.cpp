#include "sim/flows/occupancy.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::sim {

namespace {

void note_peak(double& peak, double rate, double& since, double now) {
  if (now - since > shortest_lasting_s) {
    peak = std::max(peak, rate);
  }
  since = now;
}

double demand_of(const Presence& presence) {
  return presence.kind == Presence::Kind::Held ? presence.weight * presence.occupant->lone_rate : 0;
}

/// A link that pauses others does so as soon as it is full.
bool exceeds(double rate, const OccupiedLink& link) {
  constexpr double rounding = 1e-11;
  return rate > link.capacity * (link.paused > 0 ? 1 - rounding : 1 + rounding);
}

bool is_overloaded(const OccupiedLink& link) {
  return exceeds(link.rate, link) && exceeds(link.demand, link) && !link.enforced;
}

}  // namespace

void Occupancy::enter(Presence& presence, double now) {
  OccupiedLink& link = *presence.link;
  if (link.present.size() == 1) {
    Presence& first = link.present.front();
    first.occupant->shared.push_back(first);
    link.rate = first.weight * first.occupant->rate;
    link.rate_since = now;
  }
  if (!link.present.empty()) {
    presence.occupant->shared.push_back(presence);
  }
  link.present.push_back(presence);
  link.demand += demand_of(presence);
  link.paused += presence.kind == Presence::Kind::Paused ? 1 : 0;
  if (link.enforced) {
    hold(presence);
  } else if (presence.kind == Presence::Kind::Paused) {
    check_load(link);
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
  if (link.enforced) {
    std::erase(presence.occupant->enforced, &presence);
    // The solver may keep it until they are next outdated, since it holds nobody back.
    if (!exceeds(link.demand, link)) {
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
    check_load(link);
  }
}

inline void Occupancy::check_load(OccupiedLink& link) {
  if (is_overloaded(link) && !std::exchange(link.suspect, true)) {
    suspects_.push_back(&link);
  }
}

void Occupancy::outdate(Occupant& occupant) {
  if (!std::exchange(occupant.outdated, true)) {
    outdated.push_back(&occupant);
  }
}

void Occupancy::enforce_overloaded() {
  std::erase_if(suspects_, [](OccupiedLink* link) { return !(link->suspect = is_overloaded(*link)); });
  std::ranges::stable_sort(suspects_, {},
                           [](const OccupiedLink* link) { return link->capacity / link->rate; });
  for (OccupiedLink* link : suspects_) {
    const auto keeps_its_rate = [](const Presence& presence) {
      return presence.kind == Presence::Kind::Held && !presence.occupant->outdated;
    };
    if (std::ranges::any_of(link->present, keeps_its_rate)) {
      enforce(*link);
    }
  }
}

void Occupancy::enforce(OccupiedLink& link) {
  link.enforced = true;
  for (Presence& presence : link.present) {
    hold(presence);
  }
}

void Occupancy::hold(Presence& presence) {
  if (presence.kind != Presence::Kind::Watched) {
    presence.occupant->enforced.push_back(&presence);
    outdate(*presence.occupant);
  }
}

}  // namespace lockstep::sim
