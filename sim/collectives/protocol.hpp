// How long NCCL takes over a schedule when nothing contends: latencies, protocols and the share of the line
// rate that it reaches. docs/collectives.md derives the formula and gives its error.
#pragma once

#include <algorithm>

#include "common/units.hpp"
#include "platforms/cluster.hpp"
#include "platforms/software.hpp"
#include "sim/collectives/constants.hpp"
#include "sim/collectives/schedule.hpp"
#include "topology/network/nodes.hpp"
#include "topology/routing/router.hpp"

namespace lockstep::sim {

/// A transfer waits for `delay`, and then flows for `streaming`, or longer if its links are busy.
struct Timing {
  Seconds delay;
  Seconds streaming;

  Seconds total() const { return delay + streaming; }
};

/// A schedule's volume on a group's actual links.
struct Wire {
  /// What the busiest GPU port and the busiest NIC need for it, at their usable rates.
  Seconds scale_up;
  Seconds nic;
  /// Of one hop between domains.
  Seconds latency;
  /// What the busiest link between sites needs for it, and the latency of the longest that it crosses.
  Seconds long_link;
  Seconds long_latency;
};

inline Wire slower_of(const Wire& one, const Wire& other) {
  return {std::max(one.scale_up, other.scale_up), std::max(one.nic, other.nic),
          std::max(one.latency, other.latency), std::max(one.long_link, other.long_link),
          std::max(one.long_latency, other.long_latency)};
}

class Protocol {
 public:
  /// The cluster must be resolved.
  Protocol(const platforms::Cluster& cluster, const platforms::Tuning& tuning,
           const CollectiveConstants& constants = fitted_collective_constants);

  /// What is left of a link's line rate after headers and acknowledgements.
  ByteRate usable(ByteRate line_rate, topology::LinkRole role) const;

  Timing time(const Schedule& schedule, int ranks, Bytes buffer, const Wire& wire) const;

  /// On healthy links, as the library assumes when it chooses an algorithm.
  Seconds estimate(const Schedule& schedule, int ranks, Bytes buffer) const;

  Reducers reducers() const { return reducers_; }

  /// The line rate of a GPU's NICs together, or of its one NIC if it shares that.
  ByteRate nic_rate_of_gpu() const { return port_rate_ * ports_of_gpu_; }
  /// The most that a GPU can feed them through its host link.
  ByteRate host_feed() const { return host_feed_; }
  bool host_link_limits_nics() const { return nic_rate_of_gpu() * payload_share() > host_feed_; }

 private:
  double payload_share() const { return tuning_.ideal ? 1 : constants_.fabric_efficiency; }
  Timing time_inside_sites(const Schedule& schedule, int ranks, Bytes buffer, const Wire& wire) const;
  Seconds at_full_speed(const Schedule& schedule, const Wire& wire) const;
  Timing time_of_tokens(const Schedule& schedule, Bytes buffer, const Wire& wire) const;

  platforms::Tuning tuning_;
  CollectiveConstants constants_;
  GenerationConstants generation_;
  double switch_efficiency_;
  ByteRate copy_rate_;
  topology::Nodes nodes_;
  /// A NIC has a port for each plane.
  ByteRate port_rate_;
  double ports_of_gpu_;
  ByteRate host_feed_;
  Reducers reducers_;
  /// The usual link between sites.
  ByteRate site_rate_;
  Seconds site_latency_;
  std::optional<Bytes> site_window_;
};

}  // namespace lockstep::sim
