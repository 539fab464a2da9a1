// The rates of a changing set of flows, from SimGrid's max-min solver. Its lazy updates solve again only what
// a change affects. A flow enters it when it first has an enforced link, and is attached only to such links
// and to its tightest. Until then it runs at its lone rate.
#pragma once

#include <simgrid/kernel/resource/Action.hpp>
#include <simgrid/kernel/resource/Model.hpp>

#include <vector>

#include "sim/flows/flows.hpp"
#include "sim/flows/occupancy.hpp"

namespace lockstep::sim {

/// What Shares keeps of a flow. It must not move while it is seated.
struct Seat : Occupant {
  /// On its held links, and then on its watched ones.
  std::vector<Presence> presences;
  std::vector<Presence> pauses;
  /// An element of `presences`.
  const Presence* tightest = nullptr;
  double highest_allowed = 0;
  double weight = 1;
  /// Null until it enters the solver.
  simgrid::kernel::resource::Action* action = nullptr;
};

class Shares : private simgrid::kernel::resource::Model {
 public:
  Shares();
  ~Shares() override;

  void seat(Seat& seat, Flows::Route route, ByteRate limit, double now);
  void set_share(Seat& seat, const Flows::Share& share, double now);
  void unseat(Seat& seat, double now);

  /// Gives every seat its rate. Those whose rates have changed are then in `occupancy.moved`.
  void solve(double now);

  Occupancy occupancy;

 private:
  void vacate(std::vector<Presence>& presences, double now);
  void tell_solver(Seat& seat);
};

}  // namespace lockstep::sim
