#include "analysis/calibration/linear_fit.hpp"

#include <nlopt.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "common/errors.hpp"

namespace lockstep::analysis {
namespace {

/// Far from where it was made, a linear model may predict no time at all.
constexpr double least_share_predicted = 0.02;

/// The optimiser's variable: by how many widths an unknown lies from its start.
double deviation_of(const Unknown& unknown, double value) {
  return std::log((value + unknown.offset) / (unknown.start + unknown.offset)) / unknown.width;
}

double value_of(const Unknown& unknown, double deviation) {
  const double value =
      unknown.start + (unknown.start + unknown.offset) * std::expm1(deviation * unknown.width);
  // At a bound of 0, the difference above leaves a rounding error.
  const bool at_bound = value - unknown.low < 1e-9 * (unknown.start + unknown.offset);
  return at_bound ? unknown.low : std::min(value, unknown.high);
}

std::vector<double> deviations_of(const LinearModel& model, const std::vector<double>& values) {
  std::vector<double> deviations;
  for (size_t index = 0; index < values.size(); ++index) {
    deviations.push_back(deviation_of(model.unknowns[index], values[index]));
  }
  return deviations;
}

std::vector<double> values_of(const LinearModel& model, const double* deviations) {
  std::vector<double> values;
  for (size_t index = 0; index < model.unknowns.size(); ++index) {
    values.push_back(value_of(model.unknowns[index], deviations[index]));
  }
  return values;
}

struct Problem {
  const LinearModel& model;
  /// The deviation toward which each unknown is pulled.
  std::vector<double> centres;
};

/// Pseudo-Huber: quadratic within the noise and linear beyond it, so that an outlier has a bounded pull.
double loss(unsigned count, const double* deviations, double* gradient, void* data) {
  const auto& [model, centres] = *static_cast<const Problem*>(data);
  const std::vector<double> values = values_of(model, deviations);
  double total = 0;
  std::vector<double> along_coordinate(count);
  for (const LinearRow& row : model.rows) {
    const double predicted = predicted_at(model, row, values);
    const double error = std::log(predicted / row.measured) / model.noise;
    const double root = std::sqrt(1 + error * error);
    total += row.weight * (root - 1);
    for (size_t index = 0; index < count; ++index) {
      along_coordinate[index] += row.weight * error / root / model.noise / predicted * row.slopes[index];
    }
  }
  for (size_t index = 0; index < count; ++index) {
    const Unknown& unknown = model.unknowns[index];
    const double pull = deviations[index] - centres[index];
    total += pull * pull / 2;
    if (gradient != nullptr) {
      const double value = values[index];
      const double coordinate_per_value = unknown.reciprocal ? -1 / (value * value) : 1;
      gradient[index] =
          pull + along_coordinate[index] * coordinate_per_value * (value + unknown.offset) * unknown.width;
    }
  }
  return total;
}

/// Searches from `deviations`.
std::vector<double> minimise(Problem problem, std::vector<double> deviations) {
  constexpr int most_evaluations = 5000;
  constexpr double tolerance = 1e-7;
  std::vector<double> lows;
  std::vector<double> highs;
  for (const Unknown& unknown : problem.model.unknowns) {
    lows.push_back(deviation_of(unknown, unknown.low));
    highs.push_back(deviation_of(unknown, unknown.high));
  }
  const std::unique_ptr<nlopt_opt_s, decltype(&nlopt_destroy)> optimiser(
      nlopt_create(NLOPT_LD_LBFGS, static_cast<unsigned>(deviations.size())), nlopt_destroy);
  nlopt_set_min_objective(optimiser.get(), loss, &problem);
  nlopt_set_lower_bounds(optimiser.get(), lows.data());
  nlopt_set_upper_bounds(optimiser.get(), highs.data());
  nlopt_set_xtol_abs1(optimiser.get(), tolerance);
  nlopt_set_maxeval(optimiser.get(), most_evaluations);
  double least = 0;
  // The other failures mean that rounding ended the search, and leave the best point found.
  const nlopt_result result = nlopt_optimize(optimiser.get(), deviations.data(), &least);
  if (result == NLOPT_INVALID_ARGS || result == NLOPT_OUT_OF_MEMORY) {
    throw RunError(std::string("the optimiser could not start: ") + nlopt_result_to_string(result));
  }
  return deviations;
}

Problem problem_of(const LinearModel& model) {
  return {model, std::vector<double>(model.unknowns.size())};
}

}  // namespace

double predicted_at(const LinearModel& model, const LinearRow& row, const std::vector<double>& values) {
  double predicted = row.predicted;
  for (size_t index = 0; index < values.size(); ++index) {
    const Unknown& unknown = model.unknowns[index];
    predicted +=
        row.slopes[index] * (unknown.coordinate(values[index]) - unknown.coordinate(model.values[index]));
  }
  return std::max(predicted, least_share_predicted * row.predicted);
}

double loss_at(const LinearModel& model, const std::vector<double>& values) {
  Problem problem = problem_of(model);
  return loss(static_cast<unsigned>(values.size()), deviations_of(model, values).data(), nullptr, &problem);
}

std::vector<double> best_values(const LinearModel& model) {
  return values_of(model, minimise(problem_of(model), deviations_of(model, model.values)).data());
}

double estimated_noise(const LinearModel& model, const std::vector<double>& values) {
  constexpr double usual_noise = 0.03;
  constexpr double rows_that_usual_counts_for = 4;
  double total = usual_noise * rows_that_usual_counts_for;
  for (const LinearRow& row : model.rows) {
    total += std::abs(std::log(predicted_at(model, row, values) / row.measured));
  }
  return total / (static_cast<double>(model.rows.size()) + rows_that_usual_counts_for);
}

std::vector<double> unexplained_shares(const LinearModel& model) {
  const std::vector<double> best = minimise(problem_of(model), deviations_of(model, model.values));
  std::vector<double> shares;
  for (size_t index = 0; index < best.size(); ++index) {
    // Both ways, since a bound may block one.
    double followed = 0;
    for (const double shift : {-1.0, 1.0}) {
      Problem shifted = problem_of(model);
      shifted.centres[index] = shift;
      followed = std::max(followed, std::abs(minimise(shifted, best)[index] - best[index]));
    }
    shares.push_back(std::min(followed, 1.0));
  }
  return shares;
}

}  // namespace lockstep::analysis
