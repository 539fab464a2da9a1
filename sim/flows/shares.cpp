#include "sim/flows/shares.hpp"

#include <algorithm>

namespace lockstep::sim {

void Shares::seat(Seat& seat, Flows::Route route, ByteRate limit, const Flows::Share& share, double now) {
  seat.presences.resize(route.held.size() + route.watched.size());
  auto next = seat.presences.begin();
  seat.lone_rate = limit.value;
  for (const auto& [link, weight] : route.held) {
    *next++ = {&seat, &occupancy.links[link], weight, Presence::Kind::Held};
    seat.lone_rate = std::min(seat.lone_rate, occupancy.links[link].capacity / weight);
  }
  for (const auto& [link, weight] : route.watched) {
    *next++ = {&seat, &occupancy.links[link], weight, Presence::Kind::Watched};
  }
  seat.highest_rate = 0;
  for (Presence& presence : seat.presences) {
    occupancy.enter(presence, now);
  }
  take_share(seat, share, now);
  occupancy.run_at(seat, seat.lone_rate, now);
}

void Shares::change_share(Seat& seat, const Flows::Share& share, double now) {
  vacate(seat.pauses, now);
  take_share(seat, share, now);
  if (seat.bottleneck != nullptr) {
    ripple_.wake(seat);
  }
  for (const Presence& presence : seat.shared) {
    occupancy.note_change(*presence.link);
  }
}

void Shares::unseat(Seat& seat, double now) {
  seat.set_bottleneck(nullptr);
  occupancy.run_at(seat, 0, now);
  vacate(seat.presences, now);
  vacate(seat.pauses, now);
}

size_t Shares::solve(double now) {
  size_t found = 0;
  for (auto awake = ripple_.next_round(); !awake.empty(); awake = ripple_.next_round()) {
    problem_.solve(awake, now);
    found += awake.size();
  }
  return found;
}

void Shares::take_share(Seat& seat, const Flows::Share& share, double now) {
  seat.weight = share.weight;
  for (const int link : share.paused_by) {
    seat.pauses.push_back({&seat, &occupancy.links[link], 0, Presence::Kind::Paused});
  }
  for (Presence& presence : seat.pauses) {
    occupancy.enter(presence, now);
  }
}

void Shares::vacate(std::vector<Presence>& presences, double now) {
  for (Presence& presence : presences) {
    occupancy.leave(presence, now);
  }
  presences.clear();
}

}  // namespace lockstep::sim
