// The two sources of faults. `stopping` chooses between those that stop the job and all others.
#pragma once

#include <cstdint>
#include <memory>

#include "sim/whole_run/faults.hpp"

namespace lockstep::sim {

std::unique_ptr<Faults> random_faults(const RunSpec& spec, std::uint64_t seed, int trial, bool stopping);
std::unique_ptr<Faults> recorded_faults(const RunSpec& spec, std::uint64_t seed, int trial, bool stopping);

}  // namespace lockstep::sim
