#include "sim/whole_run/trial.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "sim/whole_run/cadence.hpp"
#include "sim/whole_run/faults.hpp"
#include "sim/whole_run/repair_shop.hpp"

namespace lockstep::sim {
namespace {

/// A trial under way. The job goes round three states: it trains until something stops it, is down, and
/// reloads. Faults interrupt the first and the last.
class History {
 public:
  History(const RunSpec& spec, std::uint64_t seed, int index, std::int64_t most_incidents,
          const std::function<void(const Event&)>& observe)
      : spec_(spec),
        most_incidents_(most_incidents),
        observe_(observe),
        faults_(faults_of(spec, seed, index)),
        units_(spec.sizes.units),
        next_maintenance_(spec.maintenance ? spec.maintenance->every : never) {
    trial_.tally.failures.resize(spec.hazards.size());
  }

  Trial run() {
    report(EventKind::Start);
    train();
    while (!trial_.finished && !given_up()) {
      come_back_up();
      if (!given_up() && reload()) {
        train();
      }
    }
    return std::move(trial_);
  }

 private:
  /// Trains until a fault, a planned stop or the end.
  void train() {
    const Cadence cadence(spec_.saving, speed_, fast_slot_);
    const Seconds until_planned = std::max(Seconds{}, std::min(next_maintenance_, next_regrowth()) - now_);
    const Seconds left = spec_.work - mark_;
    const Seconds goal = until_planned == never ? left : std::min(left, cadence.work_at(until_planned));
    const Seconds until_closed =
        goal == left ? cadence.closed_at(goal) : std::max(cadence.closed_at(goal), until_planned);
    const Seconds until_fault = faults_->next(now_, share()) - now_;

    if (until_fault < until_closed) {
      spend_training(until_fault, mark_ + std::min(goal, cadence.work_at(until_fault)));
      keep(cadence.saved_at(until_fault, goal), cadence.slot());
      fail();
      return;
    }
    spend_training(until_closed, mark_ + goal);
    faults_->survive(until_closed * share());
    durable_ = work_;
    forget_fast_copy();
    if (goal == left) {
      trial_.finished = true;
      report(EventKind::Finish);
    } else {
      stop_as_planned();
    }
  }

  void spend_training(Seconds time, Seconds work_reached) {
    const Seconds gained = std::max(Seconds{}, work_reached - work_);
    const Seconds computing = gained / speed_;
    Tally& tally = trial_.tally;
    tally[Activity::Training] += gained;
    tally[Activity::FewerReplicas] += computing - gained;
    tally[Activity::Checkpoint] += std::max(Seconds{}, time - computing);
    tally.busy += computing * share();
    work_ = work_reached;
    now_ += time;
  }

  void spend(Activity activity, Seconds time) {
    trial_.tally[activity] += time;
    now_ += time;
  }

  void keep(const Cadence::Saved& saved, Seconds slot) {
    if (saved.durable_intervals > 0) {
      durable_ = mark_ + spec_.saving.interval * saved.durable_intervals;
    }
    mark_ += spec_.saving.interval * saved.fast_intervals;
    fast_slot_ = saved.fast_slot;
    fast_work_ = mark_ + slot * fast_slot_;
    if (fast_slot_ == 0 || fast_work_ <= durable_) {
      forget_fast_copy();
    }
  }

  void forget_fast_copy() {
    mark_ = durable_;
    fast_slot_ = 0;
  }

  /// The next fault strikes now.
  void fail() {
    const int cause = take_fault(now_);
    const Hazard& hazard = spec_.hazards[cause];
    if (!hazard.fast_tier_survives) {
      forget_fast_copy();
    }
    const Seconds kept = fast_slot_ > 0 ? fast_work_ : durable_;
    const Seconds lost = std::max(Seconds{}, work_ - kept);
    report(EventKind::Failure, cause, lost);

    Tally& tally = trial_.tally;
    ++tally.failures[cause];
    tally[Activity::Training] -= lost;
    tally[Activity::LostWork] += lost;
    work_ = kept;
    spend(Activity::Detection, hazard.detect);
    restart_ = hazard.restart;
  }

  /// Sends the next fault's node for repair, and returns its hazard.
  int take_fault(Seconds time) {
    ++trial_.incidents;
    const Fault fault = faults_->take();
    if (fault.repair && spec_.spares) {
      shop_.admit(time + *fault.repair);
    }
    return fault.hazard;
  }

  void stop_as_planned() {
    ++trial_.incidents;
    restart_ = spec_.planned_restart;
    if (now_ < next_maintenance_ && next_regrowth() < next_maintenance_) {
      ++trial_.tally.planned_stops;
      report(EventKind::Regrow);
    } else {
      maintain();
    }
  }

  void maintain() {
    ++trial_.tally.planned_stops;
    report(EventKind::Maintenance);
    spend(Activity::Maintenance, spec_.maintenance->duration);
    const Seconds every = spec_.maintenance->every;
    next_maintenance_ += every * std::max(1.0, std::floor((now_ - next_maintenance_) / every) + 1);
  }

  /// Gets through the downtime, until enough nodes have restarted.
  void come_back_up() {
    if (now_ >= next_maintenance_) {
      maintain();
    }
    do {
      while (units_at_hand() < spec_.sizes.fewest_units && !given_up()) {
        spend(Activity::Waiting, time_with(spec_.sizes.fewest_units) - now_);
      }
      if (given_up()) {
        return;
      }
      resize(units_at_hand());
      spend(Activity::Restart, restart_);
    } while (units_at_hand() < units_);
  }

  /// Whether it got through without a fault.
  bool reload() {
    const bool fast = fast_slot_ > 0;
    const Seconds time = fast ? spec_.saving.fast->read : spec_.saving.read;
    const Seconds until_fault = faults_->next(now_, share()) - now_;
    if (until_fault < time) {
      spend(Activity::Reload, until_fault);
      fail();
      return false;
    }
    spend(Activity::Reload, time);
    faults_->survive(time * share());
    trial_.tally.fast_reloads += fast ? 1 : 0;
    report(EventKind::Resume);
    return true;
  }

  /// The largest size for which there are nodes now, after the recorded faults of the downtime so far.
  int units_at_hand() {
    for (Seconds time = faults_->next(now_, 1); time <= now_ && !given_up(); time = faults_->next(now_, 1)) {
      take_fault(time);
    }
    const Sizes& sizes = spec_.sizes;
    const int missing = std::max(0, shop_.away(now_) - spec_.spares.value_or(0));
    return std::min(sizes.units, (sizes.nodes() - missing) * sizes.gpus_per_node / sizes.gpus_per_unit);
  }

  /// When repairs will have left nodes for this many units.
  Seconds time_with(int units) const {
    return shop_.down_to(spec_.sizes.nodes() + *spec_.spares - spec_.sizes.nodes_for(units));
  }

  Seconds next_regrowth() const { return units_ < spec_.sizes.units ? time_with(units_ + 1) : never; }

  void resize(int units) {
    if (units != units_) {
      units_ = units;
      speed_ = units == spec_.sizes.units ? 1 : spec_.sizes.speed(units);
    }
  }

  double share() const { return static_cast<double>(units_) / spec_.sizes.units; }

  bool given_up() {
    trial_.hopeless = trial_.incidents >= incidents_to_judge && work_ <= now_ * least_goodput;
    return trial_.hopeless || trial_.incidents >= most_incidents_;
  }

  void report(EventKind kind, std::optional<int> hazard = {}, Seconds lost = {}) const {
    if (observe_) {
      observe_({now_, kind, hazard, work_, lost, units_ * spec_.sizes.gpus_per_unit});
    }
  }

  const RunSpec& spec_;
  std::int64_t most_incidents_;
  const std::function<void(const Event&)>& observe_;
  std::unique_ptr<Faults> faults_;
  RepairShop shop_;
  Trial trial_;

  Seconds now_;
  int units_;
  double speed_ = 1;
  Seconds next_maintenance_;
  /// What the present stop's restart takes.
  Seconds restart_;

  /// The work that the GPUs, the store and the fast tier hold.
  Seconds work_;
  Seconds durable_;
  Seconds fast_work_;
  /// Training resumes this many slots past `mark_`, where a save to the store was due; 0 from the store.
  double fast_slot_ = 0;
  Seconds mark_;
};

}  // namespace

Seconds Tally::wall() const {
  return std::accumulate(time.begin(), time.end(), Seconds{});
}

double Tally::interruptions() const {
  return std::accumulate(failures.begin(), failures.end(), 0.0);
}

void Tally::add(const Tally& other, double weight) {
  for (size_t activity = 0; activity < time.size(); ++activity) {
    time[activity] += other.time[activity] * weight;
  }
  failures.resize(other.failures.size());
  for (size_t hazard = 0; hazard < failures.size(); ++hazard) {
    failures[hazard] += other.failures[hazard] * weight;
  }
  busy += other.busy * weight;
  planned_stops += other.planned_stops * weight;
  fast_reloads += other.fast_reloads * weight;
}

Trial run_trial(const RunSpec& spec, std::uint64_t seed, int index, std::int64_t most_incidents,
                const std::function<void(const Event&)>& observe) {
  return History(spec, seed, index, most_incidents, observe).run();
}

}  // namespace lockstep::sim
