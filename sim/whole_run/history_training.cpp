// A job in training: a sequence of epochs, in each of which it has one pace.
#include <algorithm>

#include "sim/whole_run/history.hpp"

namespace lockstep::sim {

void History::train() {
  const Cadence cadence(spec_.saving, speed_, ledger_.fast_slot());
  const Seconds left = spec_.work - ledger_.mark();
  Stretch stretch{cadence, left, cadence.closed_at(left)};
  const Seconds start = now_;
  while (true) {
    catch_up(start);
    if (given_up()) {
      return;
    }
    if (ledger_.next_notice() <= now_) {
      cut_short(stretch);
      fail(ledger_.notice());
      return;
    }
    const Seconds planned = is_evicting_ ? now_ : std::min(next_maintenance_, next_regrowth());
    if (!stretch.is_closing && planned <= now_) {
      stretch.is_closing = true;
      stretch.goal = std::min(left, cadence.work_at(stretch.elapsed));
      stretch.length = std::max(cadence.closed_at(stretch.goal), stretch.elapsed);
    }

    const Seconds closed = pace() > 0 ? now_ + (stretch.length - stretch.elapsed) / pace() : never;
    const Seconds fault = std::max(now_, faults_->next(now_, share()));
    const Seconds change = std::min(next_change(), stretch.is_closing ? never : planned);
    train_until(std::min({closed, fault, change}), stretch);
    if (closed <= now_) {
      close(stretch);
      return;
    }
    if (fault <= now_ && !rides_out_fault(stretch)) {
      return;
    }
  }
}

void History::catch_up(Seconds training_since) {
  const bool stall_ends = stalled_until_ == now_ && now_ > training_since;
  const double speed_before = slow_parts_.speed() * groups_.share();
  groups_.advance(now_);
  for (Seconds time = disturbances_->next(now_, 1); time <= now_ && !given_up();
       time = disturbances_->next(now_, 1)) {
    disturb(disturbances_->take(), time, time >= training_since);
  }
  slow_parts_.advance(now_, [&](const Fault& fault, Seconds until) { return evict(fault, until); });
  if (!is_evicting_ && (stall_ends || slow_parts_.speed() * groups_.share() > speed_before)) {
    report(EventKind::Recover);
  }
}

void History::disturb(const Fault& fault, Seconds time, bool meets_work) {
  ++trial_.incidents;
  const Hazard& hazard = spec_.hazards[fault.hazard];
  const Seconds end = time + fault.duration;
  if (hazard.effect == Effect::Corrupt) {
    if (meets_work) {
      ledger_.corrupt(fault, end);
    }
    return;
  }
  ++trial_.tally.episodes[fault.hazard];
  if (end <= now_) {
    return;
  }
  if (hazard.effect == Effect::Stall) {
    stalled_until_ = std::max(stalled_until_, end);
    report(EventKind::Stall, fault.hazard);
  } else if (fault.speed < 1) {
    const bool is_watched = spec_.evict_after && can_be_evicted(hazard.per);
    slow_parts_.add(fault, is_in_one_node(hazard.per), end, is_watched ? time + *spec_.evict_after : never);
    report(EventKind::Slow, fault.hazard);
  }
}

/// The node stays away until its fault has passed. Without a spare, the job would rather be slow than wait.
SlowParts::Retry History::replace_slow(const Fault& fault, Seconds until) {
  if (!pool_.can_replace(fault, now_)) {
    return pool_.next_return(fault, now_);
  }
  pool_.take_away(fault, now_, until);
  ++trial_.tally.evictions;
  report(EventKind::Eviction, fault.hazard);
  return std::nullopt;
}

SlowParts::Retry History::evict(const Fault& fault, Seconds until) {
  const SlowParts::Retry retry = replace_slow(fault, until);
  if (!retry && groups_.outlives(fault)) {
    groups_.lose(fault, now_, spec_.groups->planned_restart);
  } else if (!retry) {
    is_evicting_ = true;
  }
  return retry;
}

double History::pace() const {
  return stalled_until_ > now_ ? 0 : groups_.share() * slow_parts_.speed();
}

Seconds History::next_change() const {
  return std::min({disturbances_->next(now_, 1), slow_parts_.next_change(), groups_.next_return(),
                   ledger_.next_notice(), stalled_until_ > now_ ? stalled_until_ : never});
}

void History::train_until(Seconds time, Stretch& stretch) {
  Tally& tally = trial_.tally;
  const Seconds passed = time - now_;
  if (stalled_until_ > now_) {
    tally[Setback::Stall] += passed;
  } else {
    tally[Setback::GroupsDown] += passed * (1 - groups_.share());
    tally[Setback::Slowdown] += passed * groups_.share() * (1 - slow_parts_.speed());
  }
  const Seconds own = passed * pace();
  stretch.elapsed = std::min(stretch.elapsed + own, stretch.length);
  const Seconds gained = ledger_.reach(std::min(stretch.goal, stretch.cadence.work_at(stretch.elapsed)));
  const Seconds computing = gained / speed_;
  tally[Activity::Training] += gained;
  tally[Activity::FewerReplicas] += computing - gained;
  tally[Activity::Checkpoint] += std::max(Seconds{}, own - computing);
  tally.busy += computing * share();
  faults_->survive(passed * share());
  now_ = time;
}

bool History::rides_out_fault(const Stretch& stretch) {
  const Fault fault = take_fault();
  const Hazard& hazard = spec_.hazards[fault.hazard];
  if (groups_.has_lost(fault)) {
    // Random faults strike only what is up, but a log's have happened all the same.
    if (spec_.recording) {
      lose_nodes(fault, now_);
    }
    return true;
  }
  if (!hazard.group_restart || !groups_.outlives(fault)) {
    cut_short(stretch);
    fail(fault);
    return false;
  }
  lose_nodes(fault, now_);
  count_failure(fault);
  ++trial_.tally.group_failures;
  report(EventKind::GroupFailure, fault.hazard);
  spend(Activity::Detection, hazard.detect);
  report(EventKind::Resume);
  return true;
}

void History::cut_short(const Stretch& stretch) {
  ledger_.keep(stretch.cadence.saved_at(stretch.elapsed, stretch.goal), stretch.cadence.slot());
}

void History::close(const Stretch& stretch) {
  const bool is_done = stretch.goal == spec_.work - ledger_.mark();
  ledger_.reach(stretch.goal);
  ledger_.keep_all();
  if (!is_done) {
    stop_as_planned();
  } else if (ledger_.next_notice() < never) {
    fail(ledger_.notice());  // Nobody releases a model without evaluating it.
  } else {
    trial_.finished = true;
    report(EventKind::Finish);
  }
}

}  // namespace lockstep::sim
