#include "sim/flows/ripple.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace lockstep::sim {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

// Rounding could keep a ripple going for ever. So after some rounds the flows stay awake, and it then ends
// with the first round that brings in no more of them.
constexpr int most_rounds_with_sleep = 8;
/// After so many rounds in all, a ripple no longer follows pauses. Each pause that waits on another can take
/// two rounds, and the far end of a longer chain keeps inexact rates until the next change there.
constexpr int most_rounds_for_pauses = 256;

/// Measures the link's load and level afresh, and tells whether the flows that it holds keep the rule.
bool is_fair(OccupiedLink& link) {
  double load = 0;
  double highest = 0;
  double lowest_limited = unlimited;
  for (const Presence& presence : link.present) {
    if (const Occupant& flow = *presence.occupant; presence.kind == Presence::Kind::Held) {
      load += presence.weight * flow.rate;
      highest = std::max(highest, flow.level());
      lowest_limited = flow.bottleneck == &link ? std::min(lowest_limited, flow.level()) : lowest_limited;
    }
  }
  link.load = load;
  link.level = highest;
  return link.is_full() ? !link.is_overloaded() && !exceeds(highest, lowest_limited)
                        : lowest_limited == unlimited;
}

/// The level to which a full link would bring its flows, if only those that it limits could rise.
double fair_level(const OccupiedLink& link) {
  for (double level = 0;;) {
    double room = link.capacity;
    double claims = 0;
    for (const Presence& presence : link.present) {
      if (const Occupant& flow = *presence.occupant; flow.bottleneck != &link && flow.level() < level) {
        room -= presence.held_weight() * flow.rate;
      } else {
        claims += presence.held_weight() * flow.weight;
      }
    }
    const double next = std::min(room / claims, link.level);
    if (!exceeds(next, level)) {
      return level;
    }
    level = next;
  }
}

}  // namespace

void Ripple::wake(Occupant& flow) {
  if (!std::exchange(flow.awake, true)) {
    awake_.push_back(&flow);
  }
}

std::span<Occupant* const> Ripple::next_round() {
  if (rounds_ > 0 && rounds_ < most_rounds_with_sleep) {
    put_to_sleep();
  }
  has_enforced_ = false;
  has_unsettled_pauses_ = false;
  examine_suspects();
  wake_dependants();
  const bool goes_on = awake_.size() > kept_awake_ || has_enforced_ ||
                       (has_unsettled_pauses_ && rounds_ < most_rounds_for_pauses);
  if (!goes_on) {
    put_to_sleep();
    rounds_ = 0;
    return {};
  }
  kept_awake_ = awake_.size();
  ++rounds_;
  return awake_;
}

void Ripple::examine_suspects() {
  unfair_.clear();
  for (OccupiedLink* link : occupancy_.suspects) {
    link->suspect = false;
    if (!is_fair(*link)) {
      unfair_.push_back(link);
    } else if (link->paused > 0) {
      wake_paused(*link);
    }
  }
  occupancy_.suspects.clear();
  std::ranges::sort(unfair_, std::greater{},
                    [](const OccupiedLink* link) { return link->load / link->capacity; });
  for (OccupiedLink* link : unfair_) {
    const size_t awake_before = awake_.size();
    wake_held(*link);
    // If worse links have just woken the same flows, their new rates may relieve this one.
    const bool may_wait = awake_.size() == awake_before && rounds_ < most_rounds_with_sleep;
    if (link->is_overloaded() && !link->enforced && !may_wait) {
      Occupancy::enforce(*link);
      has_enforced_ = true;
    }
    has_unsettled_pauses_ = has_unsettled_pauses_ || link->paused > 0;
    occupancy_.note_change(*link);
  }
}

void Ripple::wake_paused(const OccupiedLink& link) {
  const double level = link.pausing_level();
  for (const Presence& presence : link.present) {
    Occupant& flow = *presence.occupant;
    if (presence.kind == Presence::Kind::Paused &&
        (exceeds(flow.level(), level) || (flow.bottleneck == &link && exceeds(level, flow.level())))) {
      wake(flow);
      has_unsettled_pauses_ = true;
    }
  }
}

void Ripple::wake_held(OccupiedLink& link) {
  const double level = link.is_full() ? fair_level(link) : unlimited;
  for (const Presence& presence : link.present) {
    Occupant& flow = *presence.occupant;
    if (presence.kind == Presence::Kind::Held &&
        (flow.bottleneck == &link || !exceeds(level, flow.level()))) {
      wake(flow);
    }
  }
  link.open = true;
  open_.push_back(&link);
}

/// What a flow gives up or takes on a link goes to or comes from the flows that the link limits. Waking them
/// at once saves many rounds.
void Ripple::wake_dependants() {
  for (size_t index = kept_awake_; index < awake_.size(); ++index) {
    for (const Presence* presence : awake_[index]->enforced) {
      OccupiedLink& link = *presence->link;
      if (link.limited == 0 || std::exchange(link.open, true)) {
        continue;
      }
      open_.push_back(&link);
      for (const Presence& other : link.present) {
        if (other.kind == Presence::Kind::Held && other.occupant->bottleneck == &link) {
          wake(*other.occupant);
        }
      }
    }
  }
  std::ranges::for_each(open_, [](OccupiedLink* link) { link->open = false; });
  open_.clear();
}

void Ripple::put_to_sleep() {
  std::ranges::for_each(awake_, [](Occupant* flow) { flow->awake = false; });
  awake_.clear();
  kept_awake_ = 0;
}

}  // namespace lockstep::sim
