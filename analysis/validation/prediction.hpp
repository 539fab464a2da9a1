// What the simulator says about measurements, through the same functions as `run` and `collective`.
#pragma once

#include <functional>
#include <vector>

#include "analysis/step/memory_fit.hpp"
#include "analysis/validation/measurement.hpp"
#include "common/progress.hpp"

namespace lockstep::analysis {

struct PredictionOptions {
  /// Processes at a time; 0 for one on each core.
  int jobs = 0;
  /// Told what fraction of a pass over the measurements is done.
  Progress progress;
};

/// The measurement's metric under `software`, in the same unit as its value.
double predict(const Measurement& measurement, const platforms::Software& software);

/// The profiles under which to predict the measurement at an index.
using ProfilesOf = std::function<std::vector<platforms::Software>(size_t)>;

/// A prediction for each measurement and each of its profiles, made in child processes. Throws an
/// InputError or a RunError that names the place of a measurement that cannot be simulated.
std::vector<std::vector<double>> predict_all(const std::vector<Measurement>& measurements,
                                             const ProfilesOf& profiles_of, const PredictionOptions& options);

}  // namespace lockstep::analysis
