// The work that a job has done, which of it is saved where, and which of it is spoilt without anyone knowing.
#pragma once

#include <vector>

#include "sim/whole_run/cadence.hpp"
#include "sim/whole_run/faults.hpp"
#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

class Ledger {
 public:
  /// `spec` must outlive it.
  explicit Ledger(const RunSpec& spec) : spec_(spec) {}

  Seconds work() const { return work_; }
  /// Training resumes `fast_slot` slots past the `mark`, where a save to the store was due. The slot is 0 if
  /// it resumes from the store.
  Seconds mark() const { return mark_; }
  double fast_slot() const { return fast_slot_; }

  /// The work stands this far past the mark. Returns what that gains.
  Seconds reach(Seconds past_mark);
  /// Records the saves of a stretch that is cut short.
  void keep(const Cadence::Saved& saved, Seconds slot);
  /// A last save has become durable.
  void keep_all();
  /// Goes back to the latest save that survives. Returns the work that is lost.
  Seconds roll_back(bool fast_tier_survives);

  /// From now on, the work is spoilt.
  void corrupt(const Fault& fault, Seconds noticed);
  /// When a corruption will next be noticed; perhaps `never`.
  Seconds next_notice() const { return corruptions_.empty() ? never : corruptions_.back().noticed; }
  /// Discards the saves that this corruption has spoilt, and returns its fault.
  Fault notice();

 private:
  struct Corruption {
    Fault fault;
    Seconds noticed;
    /// The work at which it struck, and that of the last save to the store before it.
    Seconds work;
    Seconds clean;
  };

  void forget_fast_copy();

  const RunSpec& spec_;
  /// The work that the GPUs, the store and the fast tier hold.
  Seconds work_;
  Seconds durable_;
  Seconds fast_work_;
  double fast_slot_ = 0;
  Seconds mark_;
  /// Each struck later than the one before it, and is noticed sooner.
  std::vector<Corruption> corruptions_;
};

}  // namespace lockstep::sim
