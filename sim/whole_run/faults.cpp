#include "sim/whole_run/faults.hpp"

#include "sim/whole_run/fault_sources.hpp"

namespace lockstep::sim {

std::unique_ptr<Faults> faults_of(const RunSpec& spec, std::uint64_t seed, int trial) {
  return (spec.recording ? recorded_faults : random_faults)(spec, seed, trial, true);
}

std::unique_ptr<Faults> disturbances_of(const RunSpec& spec, std::uint64_t seed, int trial) {
  return (spec.recording ? recorded_faults : random_faults)(spec, seed, trial, false);
}

}  // namespace lockstep::sim
