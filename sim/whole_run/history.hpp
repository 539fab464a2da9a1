// A trial under way. The job goes round three states: it trains until something stops it, is down, and
// reloads. history_training.cpp has the first, and history_recovery.cpp the other two.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "sim/whole_run/cadence.hpp"
#include "sim/whole_run/faults.hpp"
#include "sim/whole_run/group_outages.hpp"
#include "sim/whole_run/ledger.hpp"
#include "sim/whole_run/node_pool.hpp"
#include "sim/whole_run/slow_parts.hpp"
#include "sim/whole_run/trial.hpp"

namespace lockstep::sim {

class History {
 public:
  History(const RunSpec& spec, std::uint64_t seed, int index, std::int64_t most_incidents,
          const std::function<void(const Event&)>& observe);

  Trial run();

 private:
  /// Training from one stop to the next. Its clock falls behind the wall's while the job is slowed.
  struct Stretch {
    Cadence cadence;
    /// The work past the ledger's mark at which the job makes its last save.
    Seconds goal;
    /// On its own clock: when that save is durable, and the present.
    Seconds length;
    Seconds elapsed;
    /// A planned stop has set the goal.
    bool is_closing = false;
  };

  void train();
  /// Applies what has come due. Corruption from before `training_since` met no work.
  void catch_up(Seconds training_since);
  void disturb(const Fault& fault, Seconds time, bool meets_work);
  SlowParts::Retry replace_slow(const Fault& fault, Seconds until);
  /// Also stops the job, or the node's replica group.
  SlowParts::Retry evict(const Fault& fault, Seconds until);
  double pace() const;
  Seconds next_change() const;
  void train_until(Seconds time, Stretch& stretch);
  /// Whether training goes on in spite of the next fault.
  bool rides_out_fault(const Stretch& stretch);
  void cut_short(const Stretch& stretch);
  void close(const Stretch& stretch);

  Fault take_fault();
  /// Sends the fault's nodes for repair, and takes their replica groups down.
  void lose_nodes(const Fault& fault, Seconds time);
  void count_failure(const Fault& fault);
  void fail(const Fault& fault);
  void stop_as_planned();
  void maintain();
  void come_back_up();
  /// Whether it got through without a fault.
  bool reload();
  /// Takes the recorded faults of the downtime so far.
  void take_past_faults();
  /// The largest size for which there are nodes now.
  int units_at_hand();
  /// When repairs will have left nodes for this many units.
  Seconds time_with(int units) const;
  Seconds next_regrowth() const;
  void resize(int units);

  double share() const { return static_cast<double>(units_) / spec_.sizes.units; }
  void spend(Activity activity, Seconds time);
  bool given_up();
  void report(EventKind kind, std::optional<int> hazard = {}, Seconds lost = {}) const;

  const RunSpec& spec_;
  std::int64_t most_incidents_;
  const std::function<void(const Event&)>& observe_;
  std::unique_ptr<Faults> faults_;
  std::unique_ptr<Faults> disturbances_;
  Ledger ledger_;
  NodePool pool_;
  SlowParts slow_parts_;
  GroupOutages groups_;
  Trial trial_;

  Seconds now_;
  int units_;
  /// The work that the job does in a second at its present size.
  double speed_ = 1;
  Seconds stalled_until_;
  Seconds next_maintenance_;
  /// What the present stop's restart takes.
  Seconds restart_;
  /// The job is stopping, or has stopped, only to leave a slow node behind.
  bool is_evicting_ = false;
};

}  // namespace lockstep::sim
