// How often to save: the classic estimates, the best interval, and goodput around it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

/// Young's sqrt(2CM) (CACM 17, 1974), for a save that costs C and failures M apart.
Seconds young_interval(Seconds cost, Seconds mtbf);
/// Daly's higher-order estimate (Future Generation Computer Systems 22, 2006).
Seconds daly_interval(Seconds cost, Seconds mtbf);

/// The mean time between the failures of sound nodes that only the store survives, if there are any.
std::optional<Seconds> store_mtbf(const RunSpec& spec);

/// The interval with the best goodput, and no less than `shortest`. Where nothing threatens the job but
/// what the model leaves out, it is a day.
Seconds best_interval(const RunSpec& spec, Seconds shortest, std::uint64_t seed);

struct IntervalPoint {
  Seconds interval;
  double goodput = 0;
};

/// Simulated goodput from an eighth of the job's interval to eight times it. All meet the same failures.
std::vector<IntervalPoint> goodput_by_interval(RunSpec spec, std::uint64_t seed);

}  // namespace lockstep::sim
