// Has SimGrid's max-min solver share out, among a few flows, the bandwidth that the others leave them.
#pragma once

#include <span>
#include <vector>

#include "sim/flows/occupancy.hpp"
#include "sim/flows/simgrid_internals.hpp"

namespace lockstep::sim {

class LocalProblem {
 public:
  explicit LocalProblem(Occupancy& occupancy) : occupancy_(occupancy) {}

  /// Gives the flows their rates and their bottlenecks. Only pauses and enforced links hold them back.
  void solve(std::span<Occupant* const> flows, double now);

 private:
  /// An enforced link of some of the flows.
  struct Link {
    OccupiedLink* occupied = nullptr;
    /// What the other flows leave of it.
    double room = 0;
    int flows = 0;
    /// Null unless several of the flows contend for it.
    simgrid_internals::Constraint* constraint = nullptr;
    /// The highest among the flows, once they are solved.
    double level = 0;
  };

  struct Unknown {
    /// The flow's rate, unless a contended link allows less.
    double bound = 0;
    /// Null if the bound is its lone rate.
    OccupiedLink* bounded_by = nullptr;
    /// Null if it has no contended link.
    simgrid_internals::Variable* variable = nullptr;
  };

  void gather_links(std::span<Occupant* const> flows);
  Unknown pose(const Occupant& flow);
  /// The contended link that comes closest to being it.
  OccupiedLink* bottleneck_of(const Occupant& flow) const;

  Occupancy& occupancy_;
  simgrid_internals::Solver solver_;
  std::vector<Link> links_;
  /// By flow.
  std::vector<Unknown> unknowns_;
};

}  // namespace lockstep::sim
