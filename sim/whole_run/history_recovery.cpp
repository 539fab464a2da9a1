// A job that has stopped, and its way back to training.
#include <algorithm>
#include <cmath>

#include "sim/whole_run/history.hpp"

namespace lockstep::sim {

Fault History::take_fault() {
  ++trial_.incidents;
  const Fault fault = faults_->take();
  trial_.tally.retired_lemons += fault.retires_lemon ? 1 : 0;
  return fault;
}

void History::lose_nodes(const Fault& fault, Seconds time) {
  const Hazard& hazard = spec_.hazards[fault.hazard];
  groups_.lose(fault, time + hazard.detect, hazard.group_restart.value_or(hazard.restart));
  if (!fault.repair) {
    return;
  }
  slow_parts_.forget_nodes(fault.node, fault.nodes);
  const int missing_before = pool_.missing(now_);
  pool_.take_away(fault, now_, time + *fault.repair);
  if (const int more = pool_.missing(now_) - missing_before; more > 0) {
    groups_.await_nodes(fault, more, pool_, now_);
  }
}

void History::count_failure(const Fault& fault) {
  ++trial_.tally.failures[fault.hazard];
  trial_.tally.lemon_failures += fault.of_lemon ? 1 : 0;
}

void History::fail(const Fault& fault) {
  const Hazard& hazard = spec_.hazards[fault.hazard];
  const bool is_corruption = hazard.effect == Effect::Corrupt;
  const Seconds lost = ledger_.roll_back(hazard.fast_tier_survives);
  Tally& tally = trial_.tally;
  tally[Activity::Training] -= lost;
  (is_corruption ? tally[Setback::Corruption] : tally[Activity::LostWork]) += lost;
  count_failure(fault);
  report(is_corruption ? EventKind::Corruption : EventKind::Failure, fault.hazard, lost);
  lose_nodes(fault, now_);
  is_evicting_ = false;
  spend(Activity::Detection, hazard.detect);
  restart_ = hazard.restart;
}

void History::stop_as_planned() {
  ++trial_.incidents;
  restart_ = spec_.planned_restart;
  // Maintenance that is due takes the place of any other reason, and is done once the job is down.
  if (!is_evicting_ && now_ < next_maintenance_) {
    ++trial_.tally.planned_stops;
    report(EventKind::Regrow);
  }
}

void History::maintain() {
  ++trial_.tally.planned_stops;
  report(EventKind::Maintenance);
  is_evicting_ = false;
  spend(Activity::Maintenance, spec_.maintenance->duration);
  const Seconds every = spec_.maintenance->every;
  next_maintenance_ += every * std::max(1.0, std::floor((now_ - next_maintenance_) / every) + 1);
}

void History::come_back_up() {
  if (now_ >= next_maintenance_) {
    maintain();
  }
  // The job is down already, so leaving a slow node behind costs nothing more.
  slow_parts_.advance(now_, [&](const Fault& fault, Seconds until) { return replace_slow(fault, until); });
  do {
    while (units_at_hand() < spec_.sizes.fewest_units && !given_up()) {
      spend(Activity::Waiting, time_with(spec_.sizes.fewest_units) - now_);
    }
    if (given_up()) {
      return;
    }
    resize(units_at_hand());
    groups_.restart_together(now_);
    spend(Activity::Restart, restart_);
  } while (units_at_hand() < units_ || groups_.share() == 0);
}

bool History::reload() {
  const bool fast = ledger_.fast_slot() > 0;
  const Seconds time = fast ? spec_.saving.fast->read : spec_.saving.read;
  const Seconds until_fault = faults_->next(now_, share()) - now_;
  if (until_fault < time) {
    spend(Activity::Reload, until_fault);
    fail(take_fault());
    return false;
  }
  spend(Activity::Reload, time);
  faults_->survive(time * share());
  trial_.tally.fast_reloads += fast ? 1 : 0;
  is_evicting_ = false;
  report(EventKind::Resume);
  return true;
}

void History::take_past_faults() {
  for (Seconds time = faults_->next(now_, 1); time <= now_ && !given_up(); time = faults_->next(now_, 1)) {
    lose_nodes(take_fault(), time);
  }
}

int History::units_at_hand() {
  take_past_faults();
  const Sizes& sizes = spec_.sizes;
  if (spec_.groups) {
    return groups_.first_ready() <= now_ ? sizes.units : 0;
  }
  const int nodes = std::max(0, sizes.nodes() - pool_.missing(now_));
  return std::min(sizes.units, nodes * sizes.gpus_per_node / sizes.gpus_per_unit);
}

Seconds History::time_with(int units) const {
  return spec_.groups ? groups_.first_ready()
                      : pool_.down_to(spec_.sizes.nodes() - spec_.sizes.nodes_for(units));
}

Seconds History::next_regrowth() const {
  return units_ < spec_.sizes.units ? time_with(units_ + 1) : never;
}

void History::resize(int units) {
  if (units != units_) {
    units_ = units;
    speed_ = units == spec_.sizes.units ? 1 : spec_.sizes.speed(units);
  }
}

}  // namespace lockstep::sim
