// Predictions against measurements, and their errors by source, GPU and size.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/validation/prediction.hpp"
#include "common/input/json.hpp"

namespace lockstep::analysis {

/// Each error is predicted / measured - 1.
struct Errors {
  int rows = 0;
  /// Of the absolute errors.
  double mean = 0;
  /// The mean with signs: above 0 if predictions are too large.
  double bias = 0;
  double worst = 0;
  /// The absolute errors.
  std::vector<double> sizes;

  void add(double error);
  double median() const;
};

struct Comparison {
  Measurement measurement;
  double predicted = 0;

  double error() const { return predicted / measurement.value - 1; }
};

/// One way of dividing a table's rows, such as by GPU.
struct Grouping {
  std::string by;
  std::vector<std::pair<std::string, Errors>> groups;
};

struct Share {
  int count = 0;
  int of = 0;
};

/// How well the plans of one job on one cluster are put in order.
struct Ranking {
  /// The jobs that were measured under several plans.
  int jobs = 0;
  /// How much slower than the best measured plan the one is that is predicted to be the best.
  double mean_loss = 0;
  double worst_loss = 0;
};

struct ValidatedTable {
  /// Such as "training", "memory" or "collectives".
  std::string name;
  std::vector<Comparison> rows;
  Errors errors;
  std::vector<Grouping> groupings;

  // These are for a table of step times.
  /// Runs of grade A, or of no grade, that are reported to fit in memory. All of them did.
  Share fitting;
  /// Pairs of comparable runs whose throughputs per GPU come out in the measured order.
  Share ordered;
  Ranking ranking;

  bool has_steps() const { return rows.front().measurement.metric == Metric::StepTime; }
};

/// The verdicts on memory, against whether runs did fit.
struct Outcomes {
  /// Those that are reported to fit, of those that ran.
  Share ran;
  /// Those that are reported not to fit, of those that ran out of memory.
  Share ran_out;
  /// The ids of the others.
  std::vector<std::string> misjudged;
};

struct Validation {
  std::vector<ValidatedTable> tables;
  /// Those of the table "training".
  Share fitting;
  Share ordered;
  Outcomes outcomes;
};

/// Runs are comparable if they share source, model, GPU, sequence and precision, and their measured
/// throughputs differ by at least this share.
constexpr double least_ordered_difference = 0.03;

Validation validate(const std::vector<Measurement>& all, const PredictionOptions& options = {});

/// The table that reports a metric.
std::string table_of(Metric metric);

Json to_json(const Errors& errors);
Json to_json(const Validation& validation);

/// A line for each comparison, which `lockstep plot` draws.
std::string validation_csv(const Validation& validation);

}  // namespace lockstep::analysis
