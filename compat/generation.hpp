// Release 0.1's names for the times of a served batch.
#pragma once

#include "analysis/inference/batch_times.hpp"

namespace lockstep::analysis {

using Generation = BatchTimes;

class Generator : public BatchTimer {
 public:
  using BatchTimer::BatchTimer;

  Generation generate(const workloads::Requests& requests) const { return times_of(requests); }
};

}  // namespace lockstep::analysis
