// Why each of a rank's activities started when it did. The profiler does not record which stream waited for
// which, so that is inferred from the times.
#pragma once

#include <vector>

#include "workloads/formats/profiler/profile.hpp"

namespace lockstep::workloads::profiler {

constexpr int no_cause = -1;

/// For each activity, an earlier one on another stream that it waited for, or `no_cause`.
///
/// A collective waits for the last work that was launched before it. Other work waited for something that
/// ended while its own stream stood idle, if it had been launched by then or if the host itself was waiting.
std::vector<int> causes_of(const RankProfile& rank);

}  // namespace lockstep::workloads::profiler
