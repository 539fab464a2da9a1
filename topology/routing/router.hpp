// Routes between GPUs, as loads on the links that share out bandwidth.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/progress.hpp"
#include "common/units.hpp"
#include "topology/network/links.hpp"

namespace lockstep::topology {

/// One direction of a cable or, where traffic is spread, of a pool of parallel cables.
struct Link {
  /// The line rate of what is alive, after any slowdown.
  ByteRate capacity;
  LinkRole role = LinkRole::ScaleUp;
  /// An index into Router::tier_names().
  int tier = 0;
  /// False if the links that feed this one can never fill it, as in a non-blocking tier that is spread
  /// over perfectly.
  bool can_limit = true;
  /// More than one in a pool.
  int cables = 1;
  /// The share of `capacity` that the routing can fill.
  double efficiency = 1;
  /// Rises along every route: 0 out of the sender's NIC, then up the tiers, across, down, and into a NIC.
  /// Scale-up links have none.
  int stage = no_stage;
  bool joins_sites = false;
  /// Its cable's.
  Seconds latency;
  /// The share of it that other jobs take. `efficiency` allows for that.
  double background = 0;

  static constexpr int no_stage = -1;
  /// The stage of a link that neither rises nor falls.
  static constexpr int across = 16;
  bool leaves_nic() const { return stage == 0; }

  bool operator==(const Link&) const = default;
};

/// The bytes that cross a link for each byte of some transfer. A link may appear in a list many times.
struct LinkLoad {
  LinkId link = 0;
  double weight = 0;
};

/// What a route costs beside bandwidth.
struct Path {
  bool leaves_domain = false;
  /// The end-to-end time of a small message, without the latency of any link between sites.
  Seconds latency;
};

class Router {
 public:
  virtual ~Router() = default;

  virtual const std::vector<Link>& links() const = 0;
  /// Such as "nvlink", "nic", "leaf-spine", "spine-core".
  virtual const std::vector<std::string>& tier_names() const = 0;
  /// Such as "leaf3 -> spine17".
  virtual std::string link_name(LinkId link) const = 0;

  /// GPUs of one domain reach each other without a NIC.
  virtual int domain_of(GpuId gpu) const = 0;
  virtual int site_of(GpuId /*gpu*/) const { return 0; }
  /// The NIC, numbered through the machine, by which a GPU leaves its domain; GPUs may share one.
  virtual int nic_of(GpuId gpu) const = 0;
  /// Whether a domain's GPUs meet in a switch, where any pair gets the whole port's rate.
  virtual bool domains_are_switched() const = 0;

  /// Appends the links between two different GPUs, for a transfer of `weight`. The same pair always gets
  /// the same route. Throws a RunError that names the pair if there is none.
  virtual Path route(GpuId from, GpuId to, double weight, std::vector<LinkLoad>& loads) = 0;

  /// As `route` for every ordered pair i != j of `gpus` with weight sent[i] × received[j], but without
  /// visiting each pair where the routing allows. Returns the slowest path.
  virtual Path route_all_pairs(std::span<const GpuId> gpus, std::span<const double> sent,
                               std::span<const double> received, std::vector<LinkLoad>& loads) = 0;
  /// The same, for a router that can tell how far it has come. One from outside the library need not.
  virtual Path route_all_pairs_with_progress(std::span<const GpuId> gpus, std::span<const double> sent,
                                             std::span<const double> received, std::vector<LinkLoad>& loads,
                                             const Progress& /*progress*/) {
    return route_all_pairs(gpus, sent, received, loads);
  }

  /// Take the GPUs in runs of `rails`, and call those at one place of all runs a rail. If the rails are
  /// copies of each other, routes and all, this lists the links that have copies, in rows with one for each
  /// rail. All rails share the other links. It is empty if they are not copies, or not known to be.
  virtual std::vector<LinkId> twin_links(int /*rails*/) const { return {}; }
};

}  // namespace lockstep::topology
