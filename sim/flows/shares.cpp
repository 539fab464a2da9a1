#include "sim/flows/shares.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::sim {

namespace {

/// A seat as the solver knows it. It never ends of itself.
class Contender final : public simgrid::kernel::resource::Action {
 public:
  Contender(simgrid::kernel::resource::Model* model, Occupancy& occupancy, Seat& seat)
      : Action(model, 1, false), occupancy_(occupancy), seat_(seat) {}

  /// SimGrid calls this after each solution that may have changed the rate.
  void update_remains_lazy(double now) override { occupancy_.run_at(seat_, get_rate(), now); }

 private:
  Occupancy& occupancy_;
  Seat& seat_;
};

}  // namespace

Shares::Shares() : Model("shares") {
  set_update_algorithm(UpdateAlgo::LAZY);
  set_maxmin_system(simgrid_internals::new_solver());
}

Shares::~Shares() {
  while (!get_started_action_set()->empty()) {
    get_started_action_set()->front().unref();
  }
}

void Shares::seat(Seat& seat, Flows::Route route, ByteRate limit, double now) {
  seat.presences.resize(route.held.size() + route.watched.size());
  auto presence = seat.presences.begin();
  double lowest = 0;
  for (const Flows::Use& use : route.held) {
    *presence = {&seat, &occupancy.links[use.link], use.weight, Presence::Kind::Held};
    if (const double rate = presence->link->capacity / use.weight; lowest == 0 || rate < lowest) {
      lowest = rate;
      seat.tightest = &*presence;
    }
    ++presence;
  }
  for (const Flows::Use& use : route.watched) {
    *presence++ = {&seat, &occupancy.links[use.link], use.weight, Presence::Kind::Watched};
  }
  seat.highest_allowed = limit.value;
  seat.lone_rate = std::min(limit.value, lowest);
  seat.highest_rate = 0;
  for (Presence& each : seat.presences) {
    occupancy.enter(each, now);
  }
  occupancy.run_at(seat, seat.lone_rate, now);
}

void Shares::set_share(Seat& seat, const Flows::Share& share, double now) {
  vacate(seat.pauses, now);
  for (const int link : share.paused_by) {
    seat.pauses.push_back({&seat, &occupancy.links[link], 0, Presence::Kind::Paused});
  }
  for (Presence& presence : seat.pauses) {
    occupancy.enter(presence, now);
  }
  seat.weight = share.weight;
  if (seat.action != nullptr) {
    occupancy.outdate(seat);
  }
}

void Shares::unseat(Seat& seat, double now) {
  occupancy.run_at(seat, 0, now);
  vacate(seat.presences, now);
  vacate(seat.pauses, now);
  if (seat.action != nullptr) {
    std::exchange(seat.action, nullptr)->unref();
  }
}

void Shares::solve(double now) {
  do {
    for (Occupant* occupant : occupancy.outdated) {
      occupant->outdated = false;
      tell_solver(static_cast<Seat&>(*occupant));
    }
    occupancy.outdated.clear();
    if (!get_started_action_set()->empty()) {
      next_occurring_event(now);
    }
    occupancy.enforce_overloaded();
  } while (!occupancy.outdated.empty());
}

void Shares::vacate(std::vector<Presence>& presences, double now) {
  for (Presence& presence : presences) {
    occupancy.leave(presence, now);
  }
  presences.clear();
}

/// Enters the seat in the solver, in place of what it was before.
void Shares::tell_solver(Seat& seat) {
  // Too little to use any of a link, but enough to be stopped with the link's other flows when it fills.
  constexpr double token_weight = 1e-14;
  simgrid_internals::Solver& solver = *get_maxmin_system();
  if (seat.action == nullptr) {
    seat.action = new Contender(this, occupancy, seat);
  } else {
    simgrid_internals::remove_variable(solver, seat.action->get_variable());
  }
  seat.action->set_variable(simgrid_internals::add_variable(solver, seat.action, seat.weight,
                                                            seat.highest_allowed, seat.enforced.size() + 1));
  const auto attach = [&](const Presence* presence) {
    OccupiedLink& link = *presence->link;
    if (link.constraint == nullptr) {
      link.constraint = simgrid_internals::add_constraint(solver, link.capacity);
    }
    simgrid_internals::attach(solver, seat.action->get_variable(), link.constraint,
                              presence->kind == Presence::Kind::Held ? presence->weight : token_weight);
  };
  std::ranges::for_each(seat.enforced, attach);
  if (!seat.tightest->link->enforced) {
    attach(seat.tightest);
  }
}

}  // namespace lockstep::sim
