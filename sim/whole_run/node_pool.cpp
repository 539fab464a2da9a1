#include "sim/whole_run/node_pool.hpp"

#include <algorithm>

namespace lockstep::sim {

NodePool::NodePool(const RunSpec& spec)
    : is_unlimited_(!spec.spares),
      racks_(spec.racks),
      rack_count_((spec.sizes.nodes() + racks_.nodes - 1) / racks_.nodes),
      spare_racks_(spec.spares.value_or(0) / racks_.nodes) {}

void NodePool::take_away(const Fault& fault, Seconds now, Seconds until) {
  if (is_unlimited_) {
    return;
  }
  for (int left = fault.nodes; left > 0; left -= racks_.nodes) {
    // A fault of a whole rack takes its spares too.
    if (racks_.spares == 0 || (left >= racks_.nodes && fault.nodes > 1)) {
      racks_out_.admit(until);
      continue;
    }
    const int rack = rack_in_service(fault.node + fault.nodes - left, now);
    RepairShop& broken = of_rack_[rack];
    for (int node = 0; node < left; ++node) {
      broken.admit(until);
    }
    if (broken.away(now) > racks_.spares) {
      racks_out_.admit(broken.down_to(racks_.spares));
      if (racks_out_.away(now) <= spare_racks_) {
        of_rack_.erase(rack);  // A sound rack takes its place.
      }
    }
  }
}

bool NodePool::can_replace(const Fault& fault, Seconds now) {
  const int racks = (fault.nodes + racks_.nodes - 1) / racks_.nodes;
  return is_unlimited_ || racks_out_.away(now) + racks <= spare_racks_ ||
         (racks_.spares > 0 && fault.nodes == 1 &&
          of_rack_[rack_in_service(fault.node, now)].away(now) < racks_.spares);
}

Seconds NodePool::next_return(const Fault& fault, Seconds now) {
  const auto first_of = [&](RepairShop& shop) {
    const int away = shop.away(now);
    return away > 0 ? shop.down_to(away - 1) : never;
  };
  return std::min(first_of(racks_out_),
                  racks_.spares > 0 ? first_of(of_rack_[rack_in_service(fault.node, now)]) : never);
}

int NodePool::missing(Seconds now) {
  return std::max(0, racks_out_.away(now) - spare_racks_) * racks_.nodes;
}

int NodePool::rack_in_service(int node, Seconds now) {
  int rack = node / racks_.nodes;
  for (int tried = 1; tried < rack_count_ && of_rack_[rack].away(now) > racks_.spares; ++tried) {
    rack = (rack + 1) % rack_count_;
  }
  return rack;
}

}  // namespace lockstep::sim
