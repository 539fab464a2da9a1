// The max-min fair rates of a changing set of flows. A new flow runs at its lone rate, unless that overloads
// a link. Only the flows that a change reaches are solved again.
#pragma once

#include <vector>

#include "sim/flows/flows.hpp"
#include "sim/flows/local_problem.hpp"
#include "sim/flows/occupancy.hpp"
#include "sim/flows/ripple.hpp"

namespace lockstep::sim {

/// What Shares keeps of a flow. It must not move while it is seated.
struct Seat : Occupant {
  /// On its held links, and then on its watched ones.
  std::vector<Presence> presences;
};

class Shares {
 public:
  void seat(Seat& seat, Flows::Route route, ByteRate limit, const Flows::Share& share, double now);
  /// `solve` must follow before the seat is given up.
  void change_share(Seat& seat, const Flows::Share& share, double now);
  void unseat(Seat& seat, double now);

  /// Gives every seat its rate. Those whose rates have changed are then in `occupancy.moved`. Returns how
  /// many rates it had to find.
  size_t solve(double now);

  Occupancy occupancy;

 private:
  void take_share(Seat& seat, const Flows::Share& share, double now);
  void vacate(std::vector<Presence>& presences, double now);

  Ripple ripple_{occupancy};
  LocalProblem problem_{occupancy};
};

}  // namespace lockstep::sim
