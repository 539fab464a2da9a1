// The load that a transfer puts on each link, gathered from the routes of its edges.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "common/units.hpp"
#include "sim/collectives/group.hpp"
#include "topology/routing/router.hpp"

namespace lockstep::sim {

struct Traffic {
  /// Each link once, in the order of first use.
  std::vector<topology::LinkLoad> loads;
  /// The slowest edge's time for a small message between domains; zero if no edge leaves its domain.
  Seconds latency;
};

class TrafficBuilder {
 public:
  explicit TrafficBuilder(topology::Router& router);

  /// Nothing happens if the two are one GPU.
  void edge(topology::GpuId from, topology::GpuId to, double weight);

  /// An edge through switches that sum or multicast: it carries `rising` up the fabric, and `falling` down.
  void uneven_edge(topology::GpuId from, topology::GpuId to, double rising, double falling);

  /// See Router::route_all_pairs.
  void all_pairs(std::span<const topology::GpuId> gpus, std::span<const double> sent,
                 std::span<const double> received);

  /// Each GPU of a domain sends `weight` and receives as much, round a ring. Where the GPUs are wired
  /// directly, rings in several orders run side by side to use the other wires.
  void circulate(const Group::Domain& domain, double weight);

  /// Told by the algorithms how much of the transfer's traffic has been added. It may be empty.
  const Progress& progress() const { return progress_; }
  void report_to(Progress progress) { progress_ = std::move(progress); }

  /// Returns what was added, and starts afresh.
  Traffic take();
  /// The same, in the storage that `taken` has.
  void take(Traffic& taken);

 private:
  void keep(topology::Path path);
  void merge(std::vector<topology::LinkLoad>& loads);
  Seconds time_of(std::vector<topology::LinkLoad>& loads);

  topology::Router& router_;
  Traffic traffic_;
  Progress progress_;
  /// Scratch space for `merge`, by link.
  std::vector<int> position_;
};

}  // namespace lockstep::sim
