// Fits unknown numbers to measured times through a linear model of the simulator, so that one set of
// simulations serves the fit, the fits with rows left out, and the question of what the rows determine.
//
// The fit minimises a robust loss of the logarithms of predicted over measured times, plus a weak pull of
// each unknown toward its starting value. NLopt does the minimising.
#pragma once

#include <vector>

namespace lockstep::analysis {

/// Without data, log(value + offset) is taken to be normal about that of the start.
struct Unknown {
  double start = 0;
  /// Lets a value that starts at 0 move.
  double offset = 0;
  /// The standard deviation of that logarithm.
  double width = 1;
  double low = 0;
  double high = 0;
  /// Times are linear in 1 / value, as they are for an efficiency.
  bool reciprocal = false;

  /// The quantity in which times are linear.
  double coordinate(double value) const { return reciprocal ? 1 / value : value; }
};

struct LinearRow {
  double measured = 0;
  /// At LinearModel::values.
  double predicted = 0;
  /// Of the prediction, along each unknown's coordinate.
  std::vector<double> slopes;
  /// Its share in the loss.
  double weight = 1;
};

struct LinearModel {
  std::vector<Unknown> unknowns;
  /// Where the simulations were made.
  std::vector<double> values;
  std::vector<LinearRow> rows;
  /// The usual size of a row's relative error.
  double noise = 0;
};

double predicted_at(const LinearModel& model, const LinearRow& row, const std::vector<double>& values);

/// What the fit minimises.
double loss_at(const LinearModel& model, const std::vector<double>& values);

std::vector<double> best_values(const LinearModel& model);

/// The noise that the errors at `values` suggest. With few rows it stays near that of usual measurements.
double estimated_noise(const LinearModel& model, const std::vector<double>& values);

/// For each unknown, the share of its variance that the rows leave: near 0 if they fix it, 1 if they say
/// nothing of it or cannot tell it from others. It is how far the fit follows a shift of the start.
std::vector<double> unexplained_shares(const LinearModel& model);

}  // namespace lockstep::analysis
