// Training and saving in turn while nothing fails, in closed form: a stretch of any length costs the same
// few divisions, so a trial takes time for each failure and none for each save.
//
// An interval is cut into equal slots. Each slot ends in a fast save, and the last in a save to the store:
//
//   | slot |f| slot |f| slot | cost | slot |f| ...
//                            |---- write ----| durable
//
// Work counts from a mark at which a save to the store was due; time counts from the start of the stretch.
#pragma once

#include "common/units.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

class Cadence {
 public:
  /// The latest save of each tier that has become usable. Counts are doubles, since nothing bounds them.
  struct Saved {
    /// The whole intervals that the store holds.
    double durable_intervals = 0;
    /// The fast copy stands `fast_slot` slots past this many whole intervals. Slot 0 means that there is
    /// none.
    double fast_intervals = 0;
    double fast_slot = 0;
  };

  /// The stretch starts `first_slot` slots into an interval, and does `speed` seconds of work a second.
  explicit Cadence(const Saving& saving, double speed = 1, double first_slot = 0);

  Seconds slot() const { return slot_; }
  /// How long each save waits because the one before it is still draining.
  Seconds backlog() const { return blocked_ - cost_; }
  /// From the start of one save to the store to that of the next.
  Seconds period() const { return period_; }

  Seconds work_at(Seconds time) const;
  /// When a last save, begun on reaching `work`, is durable.
  Seconds closed_at(Seconds work) const;
  /// In a stretch that goes no further than `work`, and whose last save is not yet durable.
  Saved saved_at(Seconds time, Seconds work) const;

 private:
  /// The saves of both tiers that are begun before `work` is reached.
  double saves_before(Seconds work) const;

  double speed_;
  double first_slot_;
  double slots_;
  Seconds slot_;
  /// A slot with its fast save.
  Seconds slot_time_;
  Seconds cost_;
  Seconds write_;
  Seconds blocked_;
  Seconds period_;
  /// How far into a period the stretch starts.
  Seconds phase_;
  Seconds fast_write_;
};

}  // namespace lockstep::sim
