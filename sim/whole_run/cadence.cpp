#include "sim/whole_run/cadence.hpp"

#include <algorithm>
#include <cmath>

namespace lockstep::sim {
namespace {

/// A quotient that rounding has lifted just past a whole number is still that number.
double round_up(double quotient) {
  return std::ceil(quotient * (1 - 1e-12));
}

}  // namespace

Cadence::Cadence(const Saving& saving, double speed, double first_slot)
    : speed_(speed),
      first_slot_(first_slot),
      slots_(saving.fast ? round_up(saving.interval / saving.fast->interval) : 1),
      slot_(saving.interval / slots_),
      cost_(saving.cost),
      write_(saving.write),
      fast_write_(saving.fast ? saving.fast->write : Seconds{}) {
  slot_time_ = slot_ / speed + fast_write_;
  const Seconds between_saves = slot_time_ * slots_ - fast_write_;
  // Charging the wait for a drain before the interval, and not after it, moves no save to the store.
  blocked_ = std::max(cost_, write_ - between_saves);
  period_ = between_saves + blocked_;
  phase_ = slot_time_ * first_slot;
}

Seconds Cadence::work_at(Seconds time) const {
  const double periods = std::floor((time + phase_) / period_);
  const Seconds in_period = std::max(Seconds{}, time + phase_ - period_ * periods);
  const double slots = std::min(slots_ - 1, std::floor(in_period / slot_time_));
  const Seconds in_slot = in_period - slot_time_ * slots;
  return slot_ * (periods * slots_ + slots) + std::min(slot_, in_slot * speed_);
}

double Cadence::saves_before(Seconds work) const {
  return std::max(first_slot_, round_up(work / slot_) - 1);
}

Seconds Cadence::closed_at(Seconds work) const {
  const double saves = saves_before(work);
  const double to_store = std::floor(saves / slots_);
  const Seconds reached = work / speed_ + blocked_ * to_store + fast_write_ * (saves - to_store);
  const Seconds drained = to_store > 0 ? period_ * to_store - blocked_ + write_ : Seconds{};
  return std::max(reached, drained) + write_ - phase_;
}

Cadence::Saved Cadence::saved_at(Seconds time, Seconds work) const {
  const Seconds now = time + phase_;
  const double begun = saves_before(work);
  Saved saved;
  saved.durable_intervals =
      std::clamp(std::floor((now + blocked_ - write_) / period_), 0.0, std::floor(begun / slots_));
  if (slots_ > 1) {
    const double periods = std::floor(now / period_);
    const double slots = std::min(slots_ - 1, std::floor((now - period_ * periods) / slot_time_));
    double latest = std::clamp(periods * slots_ + slots, first_slot_, begun);
    if (latest > 0 && std::fmod(latest, slots_) == 0) {
      --latest;  // That save went to the store.
    }
    saved.fast_intervals = std::floor(latest / slots_);
    saved.fast_slot = latest - saved.fast_intervals * slots_;
  }
  return saved;
}

}  // namespace lockstep::sim
