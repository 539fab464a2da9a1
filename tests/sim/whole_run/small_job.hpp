// A job whose histories can be worked out by hand.
#pragma once

#include <array>
#include <vector>

#include "sim/whole_run/trials.hpp"

namespace lockstep::sim {

/// Four nodes that save every 100 s for 10 s, reload in 20 s, and never fail.
inline RunSpec small_job(double work) {
  RunSpec spec;
  spec.work = {work};
  spec.saving = {.interval = {100}, .cost = {10}, .write = {10}, .read = {20}, .fast = {}};
  spec.sizes.gpus_per_unit = 4;
  return spec;
}

inline Hazard hazard_of(double mtbf, double detect = 5, double restart = 15) {
  return {"fault", 1 / mtbf, {detect}, {restart}, Seconds{}, false};
}

/// Fails at the given times, each {start, end}, and at no other within a long time.
inline void script(RunSpec& spec, const std::vector<std::array<double, 2>>& faults) {
  spec.hazards = {hazard_of(1e9)};
  spec.recording = Recording{{{}, {"fault"}, 4, {1e9}}, 4, Seconds{}};
  for (const auto& [start, end] : faults) {
    const int node = static_cast<int>(spec.recording->log.faults.size()) % 4;
    spec.recording->log.faults.push_back({node, 0, {start}, {end}});
  }
}

inline Tally once(const RunSpec& spec) {
  return run_trials(spec, 1, 1).mean;
}

}  // namespace lockstep::sim
