// Tells whether a saved result is still the answer to a scenario.
#pragma once

#include <cstdint>
#include <string>

#include "analysis/scenario/scenario.hpp"

namespace lockstep::analysis {

/// Of the running program's file, so that it differs between builds of one version. It is worked out once.
std::uint64_t program_fingerprint();

/// Of all that a result depends on: the resolved scenario, the files that it refers to, and the program.
std::string fingerprint(const Scenario& scenario);

}  // namespace lockstep::analysis
