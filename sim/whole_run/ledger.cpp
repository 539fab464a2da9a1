#include "sim/whole_run/ledger.hpp"

#include <algorithm>
#include <cmath>

namespace lockstep::sim {

Seconds Ledger::reach(Seconds past_mark) {
  const Seconds gained = std::max(Seconds{}, mark_ + past_mark - work_);
  work_ = mark_ + past_mark;
  return gained;
}

void Ledger::keep(const Cadence::Saved& saved, Seconds slot) {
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

void Ledger::keep_all() {
  durable_ = work_;
  forget_fast_copy();
}

Seconds Ledger::roll_back(bool fast_tier_survives) {
  if (!fast_tier_survives) {
    forget_fast_copy();
  }
  const Seconds kept = fast_slot_ > 0 ? fast_work_ : durable_;
  const Seconds lost = std::max(Seconds{}, work_ - kept);
  work_ = kept;
  while (!corruptions_.empty() && corruptions_.back().work >= kept) {
    corruptions_.pop_back();
  }
  return lost;
}

void Ledger::corrupt(const Fault& fault, Seconds noticed) {
  // If an earlier corruption is noticed first, going back past it undoes this one too.
  if (noticed < next_notice()) {
    const double intervals = std::floor((work_ - mark_) / spec_.saving.interval);
    const Seconds clean = intervals > 0 ? mark_ + spec_.saving.interval * intervals : durable_;
    corruptions_.push_back({fault, noticed, work_, clean});
  }
}

Fault Ledger::notice() {
  const Corruption corruption = corruptions_.back();
  corruptions_.pop_back();
  const double later_saves = std::round((durable_ - corruption.clean) / spec_.saving.interval);
  const bool is_deleted = spec_.kept_checkpoints && later_saves >= *spec_.kept_checkpoints;
  durable_ = is_deleted ? Seconds{} : std::min(durable_, corruption.clean);
  forget_fast_copy();
  return corruption.fault;
}

void Ledger::forget_fast_copy() {
  mark_ = durable_;
  fast_slot_ = 0;
}

}  // namespace lockstep::sim
