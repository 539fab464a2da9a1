// The installed network, device by device, for its picture.
#pragma once

#include <string>

#include "analysis/step/step.hpp"

namespace lockstep::analysis {

/// A row for each node or switch at the lower end of a tier: the use of its busiest link in that tier, and
/// how many of its cables there are slow or dead. `step` is the scenario's.
std::string fabric_csv(const Scenario& scenario, const Step& step, const Progress& progress = {});

}  // namespace lockstep::analysis
