// Folding before routing. Tensor parallelism gives each of a few neighbouring GPUs the same groups and pairs
// beyond those GPUs, and a healthy fabric gives each the same routes. Such rails are copies of each other, so
// only one is laid, and it loads the links that they share as all of them would.
//
// Nothing is assumed about the plan: the trace, the placement and the router are checked.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sim/machine/machine.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::sim {

/// Rank r is on rail r mod the number of rails. A group either stays on one rail, or has whole runs of
/// ranks.
class Rails {
 public:
  /// A single rail, which leaves nothing out.
  Rails() = default;
  /// As many as can be found.
  Rails(const workloads::Trace& trace, const Machine& machine);

  bool has_copies() const { return !twins_.empty(); }

  /// The rank of the same run that is laid in its place, which may be itself.
  int stand_in(int rank) const {
    return has_copies() ? rank - rail_of(rank) + stand_ins_[rail_of(rank)] : rank;
  }
  bool is_left_out(std::span<const int> group) const { return stand_in(group.front()) != group.front(); }

  /// Turns the loads of a group into those of it and its copies, on the links of the rails that are laid.
  /// Returns false if the loads tell the rails apart.
  bool add_copies(std::span<const int> group, std::vector<topology::LinkLoad>& loads) const;

  /// Gives each link that was left out the value of its stand-in.
  template <class Value>
  void copy_to_twins(std::vector<Value>& by_link) const {
    for (size_t row = 0; row < twins_.size(); row += stand_ins_.size()) {
      for (size_t rail = 0; rail < stand_ins_.size(); ++rail) {
        by_link[twins_[row + rail]] = by_link[twins_[row + stand_ins_[rail]]];
      }
    }
  }

 private:
  static constexpr int shared = -1;

  int rail_of(int rank) const { return rank % static_cast<int>(stand_ins_.size()); }
  bool loads_twins_alike(std::span<const topology::LinkLoad> loads) const;

  /// By rail: the first whose ranks have the same programs, speeds and loads.
  std::vector<int> stand_ins_;
  /// As Router::twin_links.
  std::vector<topology::LinkId> twins_;
  /// By link: where it is in `twins_`, or `shared`.
  std::vector<int> place_of_link_;
};

}  // namespace lockstep::sim
