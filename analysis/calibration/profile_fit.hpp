// Fits some of a profile's numbers to measurements, by simulating to make a linear model, fitting on it,
// and making it again until it agrees with the simulator at the answer.
#pragma once

#include <optional>
#include <vector>

#include "analysis/calibration/linear_fit.hpp"
#include "analysis/validation/prediction.hpp"
#include "platforms/software_numbers.hpp"

namespace lockstep::analysis {

struct FittedNumber {
  platforms::NumberInfo number;
  /// Absent if it has one value on all generations.
  std::optional<platforms::Generation> generation;
  double before = 0;
  double after = 0;
  /// One standard error, in the number's own unit.
  double uncertainty = 0;
  /// The measurements at least halved the uncertainty that it started with.
  bool determined = false;
  /// The measurements ask for a value beyond what is physical, so `uncertainty` means nothing.
  bool at_limit = false;
};

struct ProfileFit {
  platforms::Software profile;
  std::vector<FittedNumber> numbers;
  /// Simulated under `profile`.
  std::vector<double> predictions;
  /// Each simulated under a profile fitted without its model's rows; empty unless there are several models.
  std::vector<double> left_out_predictions;
  /// The same without its source's rows.
  std::vector<double> source_left_out_predictions;
};

/// Fits the numbers of `scope`. One that `start` gives by generation is fitted for each generation measured,
/// and any other once for all.
ProfileFit fit_profile(const std::vector<Measurement>& measurements, const platforms::Software& start,
                       platforms::Scope scope, const PredictionOptions& options);

}  // namespace lockstep::analysis
