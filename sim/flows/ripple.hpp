// Finds the flows whose rates a change may move. Most of the flows that are coupled to it keep theirs.
//
// A flow's *level* is its rate divided by its weight. Rates are max-min fair exactly if no link is
// overloaded, and each flow either has its lone rate or has a *bottleneck*: a full link on which no level is
// above its own. So flows *sleep*, until a link breaks that rule and wakes those that it concerns. Their new
// rates may break it at other links, and so the change ripples outward, round by round, until every link
// keeps it.
//
// A full link also holds the flows that it pauses to its level. They are woken once that level is known.
#pragma once

#include <span>
#include <vector>

#include "sim/flows/occupancy.hpp"

namespace lockstep::sim {

class Ripple {
 public:
  explicit Ripple(Occupancy& occupancy) : occupancy_(occupancy) {}

  void wake(Occupant& flow);

  /// Clears the suspects, and returns the flows that need new rates before the next call. All rates are fair
  /// once there are none.
  std::span<Occupant* const> next_round();

 private:
  void examine_suspects();
  void wake_paused(const OccupiedLink& link);
  void wake_held(OccupiedLink& link);
  void wake_dependants();
  void put_to_sleep();

  Occupancy& occupancy_;
  std::vector<Occupant*> awake_;
  /// How many of those have stayed awake since the last round.
  size_t kept_awake_ = 0;
  int rounds_ = 0;
  /// These two call for another round even if no more flows have been woken.
  bool has_enforced_ = false;
  bool has_unsettled_pauses_ = false;
  /// Scratch space.
  std::vector<OccupiedLink*> unfair_;
  std::vector<OccupiedLink*> open_;
};

}  // namespace lockstep::sim
