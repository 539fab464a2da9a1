// A job's nodes and its spares: which broken nodes are replaced, and when the others come back.
//
// A rack stays in service while its own spares cover its broken nodes. Beyond that it is out as a whole, and
// only a whole spare rack can stand in for it. Where a scale-up domain is one node, each node is such a rack.
#pragma once

#include <map>

#include "sim/whole_run/faults.hpp"
#include "sim/whole_run/repair_shop.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

/// The times that it is told must never go back.
class NodePool {
 public:
  explicit NodePool(const RunSpec& spec);

  void take_away(const Fault& fault, Seconds now, Seconds until);
  /// Whether spares could stand in for the fault's nodes.
  bool can_replace(const Fault& fault, Seconds now);
  /// When the next node that could do so is repaired; perhaps `never`.
  Seconds next_return(const Fault& fault, Seconds now);

  /// The job's nodes that nothing stands in for.
  int missing(Seconds now);
  /// From when at most this many are missing, if no more break.
  Seconds down_to(int missing) const { return racks_out_.down_to(spare_racks_ + missing / racks_.nodes); }

 private:
  /// The rack that a fault on `node` strikes: its own, unless that is out of service.
  int rack_in_service(int node, Seconds now);

  bool is_unlimited_;
  Racks racks_;
  int rack_count_;
  int spare_racks_;
  RepairShop racks_out_;
  /// The broken nodes of the racks that have had any.
  std::map<int, RepairShop> of_rack_;
};

}  // namespace lockstep::sim
