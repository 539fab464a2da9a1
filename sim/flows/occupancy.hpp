// Who is on which link. This tells which links the solver must hear of, and how full each has been.
//
// Max-min shares that were found without some links, and that overload none of them, are also the shares with
// them. So a link is *enforced* only once it has been overloaded. It stays so for as long as its flows, at
// the rates that they would have alone, could overload it.
#pragma once

#include <boost/intrusive/list.hpp>
#include <deque>
#include <limits>
#include <utility>
#include <vector>

namespace lockstep::sim {

/// A rate counts toward a peak only once it has lasted: flows that follow each other may overlap by a
/// rounding error.
constexpr double shortest_lasting_s = 1e-9;

/// Whether `a` is above `b` by more than a rounding error.
constexpr bool exceeds(double a, double b) {
  return a > b * (1 + 1e-11);
}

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

  /// The part of the weight that counts against the link's capacity.
  double held_weight() const { return kind == Kind::Held ? weight : 0; }
};

struct OccupiedLink {
  double capacity = 0;
  double peak = 0;
  /// These three are kept up only while the link is shared. The load leaves out the watched flows.
  double rate = 0;
  double rate_since = 0;
  double load = 0;
  /// The sum of the lone rates that it holds.
  double demand = 0;
  /// The highest level among the flows that it holds. It is measured whenever the link is a suspect.
  double level = 0;
  /// How many flows have it as their bottleneck.
  int limited = 0;
  int paused = 0;
  /// Its place in the problem that is being posed to the solver, if it has one.
  int in_problem = -1;
  bool enforced = false;
  bool suspect = false;
  /// The flows that it holds and limits are all awake.
  bool open = false;
  Presence::List<&Presence::on_link> present;

  bool is_full() const { return !exceeds(capacity, load); }
  bool is_overloaded() const { return exceeds(load, capacity); }
  /// The highest level that it allows the flows that it pauses.
  double pausing_level() const { return is_full() ? level : std::numeric_limits<double>::infinity(); }
};

struct Occupant {
  /// What it would get with the network to itself.
  double lone_rate = 0;
  /// As in Flows::Share.
  double weight = 1;
  double rate = 0;
  double rate_since = 0;
  double highest_rate = 0;
  /// The link that keeps it below its lone rate, if any.
  OccupiedLink* bottleneck = nullptr;
  /// On the links where it is not alone. A wide flow has thousands of links, and a change of its rate need
  /// reach only these.
  Presence::List<&Presence::among_shared> shared;
  /// On the enforced links that hold it.
  std::vector<const Presence*> enforced;
  /// On the links that pause it.
  std::vector<Presence> pauses;
  /// Its rate is about to be found again.
  bool awake = false;

  /// The flows that one link limits all have the same.
  double level() const { return rate / weight; }

  void set_bottleneck(OccupiedLink* link) {
    if (bottleneck != nullptr) {
      --bottleneck->limited;
    }
    bottleneck = link;
    if (link != nullptr) {
      ++link->limited;
    }
  }
};

class Occupancy {
 public:
  /// A presence that is held or watched may come and go only while its occupant's rate is zero.
  void enter(Presence& presence, double now);
  void leave(Presence& presence, double now);

  void run_at(Occupant& occupant, double rate, double now);

  /// Call this when the load of a link has changed, or the level of a flow on it.
  void note_change(OccupiedLink& link) {
    if ((link.limited > 0 || link.is_overloaded() || (link.paused > 0 && link.is_full())) &&
        !std::exchange(link.suspect, true)) {
      suspects.push_back(&link);
    }
  }

  static void enforce(OccupiedLink& link);

  std::deque<OccupiedLink> links;
  /// The links whose shares may no longer be fair. Whoever takes one out clears its flag.
  std::vector<OccupiedLink*> suspects;
  /// Those whose rates have changed since this was last cleared, some of them more than once.
  std::vector<Occupant*> moved;
};

}  // namespace lockstep::sim
