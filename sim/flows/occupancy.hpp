// Who is on which link. This tells which links the solver must hear of, and how full each has been.
//
// Max-min shares that were found without some links, and that overload none of them, are also the shares with
// them. So a link is *enforced* only once it has been overloaded. It stays so for as long as its flows, at
// the rates that they would have alone, could overload it.
#pragma once

#include <boost/intrusive/list.hpp>
#include <deque>
#include <vector>

#include "sim/flows/simgrid_internals.hpp"

namespace lockstep::sim {

/// A rate counts toward a peak only once it has lasted: flows that follow each other may overlap by a
/// rounding error.
constexpr double shortest_lasting_s = 1e-9;

struct Occupant;
struct OccupiedLink;

/// An occupant's presence on one link.
struct Presence {
  using Hook = boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;
  template <Hook Presence::*hook>
  using List = boost::intrusive::list<Presence, boost::intrusive::member_hook<Presence, Hook, hook>>;

  enum class Kind {
    /// The link can slow it.
    Held,
    /// The link only counts it.
    Watched,
    /// It is not on the link, but is held back with those that are.
    Paused,
  };

  Occupant* occupant = nullptr;
  OccupiedLink* link = nullptr;
  /// The link's bytes for each of the occupant's.
  double weight = 0;
  Kind kind = Kind::Held;
  Hook on_link;
  Hook among_shared;
};

struct OccupiedLink {
  double capacity = 0;
  double peak = 0;
  /// These two are kept up only while the link is shared.
  double rate = 0;
  double rate_since = 0;
  /// The sum of the lone rates that it holds.
  double demand = 0;
  int paused = 0;
  bool enforced = false;
  bool suspect = false;
  Presence::List<&Presence::on_link> present;
  /// Made when it is first needed.
  simgrid_internals::Constraint* constraint = nullptr;
};

struct Occupant {
  /// What it would get with the network to itself.
  double lone_rate = 0;
  double rate = 0;
  double rate_since = 0;
  double highest_rate = 0;
  /// On the links where it is not alone. A wide flow has thousands of links, and a change of its rate need
  /// reach only these.
  Presence::List<&Presence::among_shared> shared;
  /// On the enforced links that hold it.
  std::vector<const Presence*> enforced;
  /// The solver has yet to hear of its links or its share.
  bool outdated = false;
};

class Occupancy {
 public:
  /// A presence that is held or watched may come and go only while its occupant's rate is zero.
  void enter(Presence& presence, double now);
  void leave(Presence& presence, double now);

  void run_at(Occupant& occupant, double rate, double now);
  void outdate(Occupant& occupant);

  /// Enforces the worst of the overloaded links, which outdates their occupants. The others may be relieved
  /// once those have new rates.
  void enforce_overloaded();

  std::deque<OccupiedLink> links;
  /// Whoever updates one clears its flag.
  std::vector<Occupant*> outdated;
  /// Those whose rates have changed since this was last cleared, some of them more than once.
  std::vector<Occupant*> moved;

 private:
  void check_load(OccupiedLink& link);
  void enforce(OccupiedLink& link);
  void hold(Presence& presence);

  /// The links that may be overloaded.
  std::vector<OccupiedLink*> suspects_;
};

}  // namespace lockstep::sim
