// From a user's measurements to a software profile that reproduces them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/calibration/profile_fit.hpp"
#include "analysis/validation/validation.hpp"

namespace lockstep::analysis {

struct ErrorChange {
  /// "collectives", "training" or "inference".
  std::string table;
  Errors before;
  Errors after;
  /// With each model's rows predicted by a fit to the others, if there are several models.
  std::optional<Errors> left_out;
  /// The same with each source's rows, if there are several sources.
  std::optional<Errors> source_left_out;
};

/// One measurement, and what the fits behind an ErrorChange predict for it.
struct FittedRow {
  std::string id;
  double measured = 0;
  double predicted = 0;
  std::optional<double> left_out;
  std::optional<double> source_left_out;
};

struct Calibration {
  platforms::Software profile;
  /// Every number of a profile, with those that nothing measured among them.
  std::vector<FittedNumber> numbers;
  std::vector<ErrorChange> errors;
  Warnings warnings;
  std::vector<FittedRow> rows;
};

/// Collectives set the site's numbers, and then steps and inference runs the framework's. The fit starts
/// from `stated` if there is one, and otherwise from the profile that the rows name. Where rows name several
/// profiles, only those of the starting one are used.
Calibration calibrate(const std::vector<Measurement>& measurements,
                      const std::optional<platforms::Software>& stated,
                      const PredictionOptions& options = {});

/// The text of the profile's file. Under a new name, it also gets a description of its origin.
std::string profile_text(platforms::Software profile, const std::string& name);

Json to_json(const Calibration& calibration);

}  // namespace lockstep::analysis
