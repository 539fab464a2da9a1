#include "sim/whole_run/trial.hpp"

#include <cmath>
#include <utility>

#include "sim/whole_run/history.hpp"

namespace lockstep::sim {

History::History(const RunSpec& spec, std::uint64_t seed, int index, std::int64_t most_incidents,
                 const std::function<void(const Event&)>& observe)
    : spec_(spec),
      most_incidents_(most_incidents),
      observe_(observe),
      faults_(faults_of(spec, seed, index)),
      disturbances_(disturbances_of(spec, seed, index)),
      ledger_(spec),
      pool_(spec),
      groups_(spec.groups),
      units_(spec.sizes.units),
      next_maintenance_(spec.maintenance ? spec.maintenance->every : never) {
  trial_.tally.failures.resize(spec.hazards.size());
  trial_.tally.episodes.resize(spec.hazards.size());
}

Trial History::run() {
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

void History::spend(Activity activity, Seconds time) {
  const bool is_for_eviction =
      is_evicting_ && (activity == Activity::Restart || activity == Activity::Reload);
  (is_for_eviction ? trial_.tally[Setback::Eviction] : trial_.tally[activity]) += time;
  now_ += time;
}

bool History::given_up() {
  trial_.hopeless = trial_.incidents >= incidents_to_judge && ledger_.work() <= now_ * least_goodput;
  return trial_.hopeless || trial_.incidents >= most_incidents_;
}

void History::report(EventKind kind, std::optional<int> hazard, Seconds lost) const {
  if (observe_) {
    const auto gpus = static_cast<int>(std::lround(units_ * spec_.sizes.gpus_per_unit * groups_.share()));
    observe_({now_, kind, hazard, ledger_.work() + lost, lost, gpus, trial_.tally.parts()});
  }
}

Trial run_trial(const RunSpec& spec, std::uint64_t seed, int index, std::int64_t most_incidents,
                const std::function<void(const Event&)>& observe) {
  return History(spec, seed, index, most_incidents, observe).run();
}

}  // namespace lockstep::sim
