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

  void add(double error);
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

struct ValidatedTable {
  /// "training", "memory", "collectives", "inference" or "contention".
  std::string name;
  std::vector<Comparison> rows;
  Errors errors;
  std::vector<Grouping> groupings;
};

struct Validation {
  std::vector<ValidatedTable> tables;
  /// Training runs of grade A, or of no grade, that are reported to fit in memory. All of them did.
  Share fitting;
  /// Pairs of comparable training runs whose throughputs per GPU come out in the measured order.
  Share ordered;
};

/// Runs are comparable if they share source, model, GPU, sequence and precision, and their measured
/// throughputs differ by at least this share.
constexpr double least_ordered_difference = 0.03;

Validation validate(const std::vector<Measurement>& measurements, const PredictionOptions& options = {});

/// The table that reports a metric.
std::string table_of(Metric metric);

Json to_json(const Errors& errors);
Json to_json(const Validation& validation);

/// A line for each comparison, which `lockstep plot` draws.
std::string validation_csv(const Validation& validation);

}  // namespace lockstep::analysis
