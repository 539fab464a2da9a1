// How many spares make a run cheapest: each is paid for throughout, and spares the job some waiting.
#pragma once

#include <cstdint>
#include <optional>

#include "sim/whole_run/run_spec.hpp"

namespace lockstep::sim {

/// What may be chosen. The rest stays as the job has it.
struct SpareChoices {
  bool outside_racks = false;
  /// In each rack, from none up to this many. Nothing if that number is given.
  std::optional<int> most_in_rack;
};

/// Sets the spares that give the fewest GPU-hours. All numbers that are tried meet the same failures.
void choose_spares(RunSpec& spec, const SpareChoices& choices, std::uint64_t seed);

}  // namespace lockstep::sim
