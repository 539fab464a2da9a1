#include "tools/fits/constant_fit.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "analysis/calibration/linear_fit.hpp"
#include "common/units.hpp"

namespace lockstep::fits {
namespace {

using analysis::LinearModel;
using Predict = std::function<double(size_t)>;

void linearise(LinearModel& model, const std::vector<Field>& fields, const Predict& predict) {
  constexpr double probe = 1.01;
  for (size_t index = 0; index < fields.size(); ++index) {
    *fields[index].value = model.values[index];
  }
  for (size_t row = 0; row < model.rows.size(); ++row) {
    analysis::LinearRow& linear = model.rows[row];
    linear.predicted = predict(row);
    linear.slopes.clear();
    for (size_t index = 0; index < fields.size(); ++index) {
      const analysis::Unknown& unknown = model.unknowns[index];
      const double value = model.values[index];
      *fields[index].value = value * probe;
      linear.slopes.push_back((predict(row) - linear.predicted) /
                              (unknown.coordinate(value * probe) - unknown.coordinate(value)));
      *fields[index].value = value;
    }
  }
}

LinearModel fit(const std::vector<Field>& fields, const std::vector<double>& measured,
                const Predict& predict) {
  LinearModel model{.noise = 0.05};
  for (const Field& field : fields) {
    const double highest = field.kind == Field::Kind::Count ? 100 * field.start : 1;
    model.values.push_back(field.start);
    model.unknowns.push_back(
        {field.start, 0, 1, field.start / 100, highest, field.kind == Field::Kind::Efficiency});
  }
  for (const double time : measured) {
    model.rows.push_back({time});
  }
  // Half steps settle even where a row's bottleneck changes.
  constexpr int rounds = 40;
  for (int round = 0; round < rounds; ++round) {
    linearise(model, fields, predict);
    const std::vector<double> best = best_values(model);
    for (size_t index = 0; index < best.size(); ++index) {
      model.values[index] = std::midpoint(model.values[index], best[index]);
    }
  }
  return model;
}

}  // namespace

bool agrees_with_fit(const std::vector<Field>& fields, const std::vector<double>& measured,
                     const Predict& predict) {
  constexpr double tolerance = 0.02;
  std::vector<double> in_use(fields.size());
  for (size_t index = 0; index < fields.size(); ++index) {
    in_use[index] = *fields[index].value;
  }
  const LinearModel model = fit(fields, measured, predict);

  bool agrees = true;
  fmt::print("{:30}{:>10}{:>10}\n", "", "fitted", "in use");
  for (size_t index = 0; index < fields.size(); ++index) {
    const Field& field = fields[index];
    const bool is_time = field.kind == Field::Kind::Time;
    const double unit = is_time ? microsecond.value : 1;
    fmt::print("{:30}{:10.3g}{:>10}{}\n", field.name, model.values[index] / unit,
               field.is_incidental ? "-" : fmt::format("{:.3g}", in_use[index] / unit), is_time ? " us" : "");
    agrees = agrees && (field.is_incidental || std::abs(in_use[index] / model.values[index] - 1) < tolerance);
  }
  double error = 0;
  for (const analysis::LinearRow& row : model.rows) {
    error += std::abs(row.predicted / row.measured - 1) / static_cast<double>(model.rows.size());
  }
  fmt::print("mean error {:.1f}% over {} rows\n", 100 * error, model.rows.size());
  return agrees;
}

}  // namespace lockstep::fits
