#include "analysis/calibration/profile_fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

using platforms::Generation;
using platforms::Software;
using Values = std::vector<double>;

/// How far the numbers usually lie from a starting profile's, as standard deviations of their logarithms.
constexpr double efficiency_width = 0.3;
constexpr double cost_width = 0.8;

/// Slopes are taken over this many widths, which smooths the corners where another bottleneck takes over.
constexpr double probe_widths = 0.2;
constexpr int most_rounds = 4;
/// A move costs one simulation of each row, and new slopes cost one for each unknown.
constexpr int most_moves_in_a_round = 4;
constexpr int most_halvings = 2;
/// A smaller fall in the loss is within the noise: it is what one standard error of one number is worth.
constexpr double least_gain = 0.5;

/// Where an unknown goes in a profile.
struct Slot {
  size_t number = 0;
  std::optional<Generation> generation;
};

Unknown unknown_for(const platforms::NumberInfo& number, double start) {
  if (number.is_efficiency) {
    return {start, 0, efficiency_width, number.range.low, std::max(start, number.highest_efficiency), true};
  }
  return {start, number.typical / 4, cost_width, number.range.low, number.range.high, false};
}

/// What is linear in the unknowns: a time, or the reciprocal of a throughput.
double as_time(const Measurement& measurement, double value) {
  return is_throughput(measurement.metric) ? 1 / value : value;
}

/// Rows that are left out of a fit together have the same one.
using Family = std::string (*)(const Measurement&);

/// Models of one width and as many experts count as one, since a model cut to fewer layers would give the
/// whole one away.
std::string model_family(const Measurement& measurement) {
  const auto& model = measurement.scenario.model;
  return measurement.collective ? "" : fmt::format("{} {}", model->hidden, model->experts);
}

/// A source's releases, such as bridge-26.04 and bridge-26.06, count as one. A word after the release, as in
/// trtllm-0.14-online, names another benchmark.
std::string source_family(const Measurement& measurement) {
  const std::string& name = measurement.source;
  const size_t last_digit = name.find_last_of("0123456789");
  return measurement.collective ? ""
                                : name.substr(0, name.find_first_of("-0123456789", 1)) +
                                      (last_digit == std::string::npos ? "" : name.substr(last_digit + 1));
}

/// In a row of grade B, a setting that matters was guessed, and the time to a first token under load depends
/// on how the requests happened to queue. Either is taken to double the noise.
double weight_of(const Measurement& measurement) {
  return measurement.grade == "B" || measurement.metric == Metric::ServedFirstToken ? 0.25 : 1;
}

/// A profile is for people to read too.
Values rounded(Values values) {
  for (double& value : values) {
    value = *parse_number(fmt::format("{:.3g}", value));
  }
  return values;
}

/// Most of a long step repeats, so a shorter one responds to the numbers in nearly the same proportions.
Measurement shortened(Measurement measurement) {
  constexpr int rounds_kept = 2;
  constexpr int fewest_kept = 8;
  if (auto& training = measurement.scenario.training; training && !measurement.collective) {
    const workloads::Plan& plan = measurement.scenario.plan;
    const int kept = plan.pp * std::max(rounds_kept, (fewest_kept - 1) / plan.pp + 1);
    training->global_batch = std::min(micro_batches(plan, *training), kept) * *plan.dp * plan.micro_batch;
  }
  return measurement;
}

class Fitter {
 public:
  Fitter(const std::vector<Measurement>& measurements, const Software& start, platforms::Scope scope,
         const PredictionOptions& options)
      : measurements_(measurements), start_(start), options_(options) {
    std::set<std::optional<Generation>> measured;
    for (const Measurement& measurement : measurements) {
      measured.insert(measurement.scenario.cluster.gpu.generation);
      short_measurements_.push_back(shortened(measurement));
      model_.rows.push_back(
          {.measured = as_time(measurement, measurement.value), .weight = weight_of(measurement)});
    }
    const std::set<std::optional<Generation>> once = {std::nullopt};
    for (size_t number = 0; number < platforms::software_numbers().size(); ++number) {
      const platforms::NumberInfo& info = platforms::software_numbers()[number];
      if (info.scope != scope) {
        continue;
      }
      for (const auto& generation : differs_by_generation(start, number) ? measured : once) {
        slots_.push_back({number, generation});
        model_.values.push_back(number_of(start, number, generation.value_or(Generation::Other)));
        model_.unknowns.push_back(unknown_for(info, model_.values.back()));
      }
    }
  }

  ProfileFit fit() {
    move_to(model_.values);
    for (int round = 0; round < most_rounds; ++round) {
      measure_slopes();
      if (descend() < least_gain * static_cast<double>(slots_.size())) {
        break;
      }
    }
    ProfileFit result{profile_at(model_.values),
                      fitted_numbers(),
                      {},
                      left_out_predictions(model_family),
                      left_out_predictions(source_family)};
    for (size_t row = 0; row < measurements_.size(); ++row) {
      result.predictions.push_back(as_time(measurements_[row], model_.rows[row].predicted));
    }
    return result;
  }

 private:
  Software profile_at(const Values& values) const {
    Software profile = start_;
    for (size_t index = 0; index < slots_.size(); ++index) {
      if (const Slot& slot = slots_[index]; slot.generation) {
        set_number(profile, slot.number, *slot.generation, values[index]);
      } else {
        set_number(profile, slot.number, values[index]);
      }
    }
    return profile;
  }

  /// Simulates every row at `values`, and keeps the slopes.
  void move_to(const Values& values) {
    const auto predictions = predict_all(
        measurements_, [&](size_t) { return std::vector{profile_at(values)}; }, options_);
    model_.values = values;
    for (size_t row = 0; row < measurements_.size(); ++row) {
      model_.rows[row].predicted = as_time(measurements_[row], predictions[row].front());
    }
  }

  /// The unknowns that can affect a row.
  std::vector<size_t> unknowns_of(size_t row) const {
    const Generation generation = measurements_[row].scenario.cluster.gpu.generation;
    std::vector<size_t> indices;
    for (size_t index = 0; index < slots_.size(); ++index) {
      // An efficiency that a row did not respond to belongs to something that the row does not have.
      const std::vector<double>& slopes = model_.rows[row].slopes;
      const bool is_absent = model_.unknowns[index].reciprocal && !slopes.empty() && slopes[index] == 0;
      if (slots_[index].generation.value_or(generation) == generation && !is_absent) {
        indices.push_back(index);
      }
    }
    return indices;
  }

  double probed_value(size_t index) const {
    const Unknown& unknown = model_.unknowns[index];
    return model_.values[index] + (model_.values[index] + unknown.offset) * probe_widths * unknown.width;
  }

  void measure_slopes() {
    const auto probes = [&](size_t row) {
      std::vector<Software> profiles = {profile_at(model_.values)};
      for (const size_t index : unknowns_of(row)) {
        Values values = model_.values;
        values[index] = probed_value(index);
        profiles.push_back(profile_at(values));
      }
      return profiles;
    };
    const auto predictions = predict_all(short_measurements_, probes, options_);
    for (size_t row = 0; row < measurements_.size(); ++row) {
      LinearRow& linear = model_.rows[row];
      const std::vector<size_t> probed = unknowns_of(row);
      linear.slopes.assign(slots_.size(), 0);
      auto prediction = predictions[row].begin();
      const double base = as_time(measurements_[row], *prediction++);
      for (const size_t index : probed) {
        const Unknown& unknown = model_.unknowns[index];
        const bool repeats = !platforms::software_numbers()[slots_[index].number].once_a_step;
        const double change = as_time(measurements_[row], *prediction++) - base;
        linear.slopes[index] =
            change * (repeats ? linear.predicted / base : 1) /
            (unknown.coordinate(probed_value(index)) - unknown.coordinate(model_.values[index]));
      }
    }
  }

  /// Moves for as long as the present slopes lead anywhere. Returns by how much the loss fell.
  double descend() {
    double total = 0;
    for (int move = 0; move < most_moves_in_a_round; ++move) {
      const double gain = improve();
      total += gain;
      if (gain < least_gain) {
        break;
      }
    }
    return total;
  }

  /// Moves to the linear model's best values, or part of the way if they prove worse. Returns the gain.
  double improve() {
    model_.noise = estimated_noise(model_, model_.values);
    for (int refinement = 0; refinement < 2; ++refinement) {
      model_.noise = estimated_noise(model_, best_values(model_));
    }
    const LinearModel before = model_;
    Values target = best_values(before);
    for (int halving = 0; halving <= most_halvings; ++halving) {
      move_to(rounded(target));
      if (const double gain = loss_at(before, before.values) - loss_at(model_, model_.values); gain >= 0) {
        return gain;
      }
      std::transform(target.begin(), target.end(), before.values.begin(), target.begin(),
                     [](double far, double near) { return (far + near) / 2; });
    }
    model_ = before;
    return 0;
  }

  std::vector<FittedNumber> fitted_numbers() const {
    const Values shares = unexplained_shares(model_);
    std::vector<FittedNumber> numbers;
    for (size_t index = 0; index < slots_.size(); ++index) {
      const Unknown& unknown = model_.unknowns[index];
      const double value = model_.values[index];
      const double remaining = std::sqrt(shares[index]);
      numbers.push_back({platforms::software_numbers()[slots_[index].number], slots_[index].generation,
                         unknown.start, value, (value + unknown.offset) * unknown.width * remaining,
                         remaining <= 0.5,
                         value != unknown.start && (value <= unknown.low || value >= unknown.high)});
    }
    return numbers;
  }

  Values left_out_predictions(Family family_of) const {
    std::map<std::string, Values> fitted_without;
    for (const Measurement& measurement : measurements_) {
      fitted_without[family_of(measurement)] = {};
    }
    if (fitted_without.size() < 2) {
      return {};
    }
    const Values with_all = best_values(model_);
    for (auto& [family, values] : fitted_without) {
      LinearModel rest = model_;
      rest.rows.clear();
      for (size_t row = 0; row < measurements_.size(); ++row) {
        if (family_of(measurements_[row]) != family) {
          rest.rows.push_back(model_.rows[row]);
        }
      }
      // Where the linear model and the simulator disagree about the best fit to all rows, the simulator is
      // right. So only the shift that the missing rows cause is taken from the linear model.
      values = best_values(rest);
      for (size_t index = 0; index < values.size(); ++index) {
        const Unknown& unknown = model_.unknowns[index];
        const double shift = (values[index] + unknown.offset) / (with_all[index] + unknown.offset);
        values[index] = std::clamp((model_.values[index] + unknown.offset) * shift - unknown.offset,
                                   unknown.low, unknown.high);
      }
    }
    const auto profile_without = [&](size_t row) {
      return std::vector{profile_at(fitted_without.at(family_of(measurements_[row])))};
    };
    Values predictions;
    for (const Values& predicted : predict_all(measurements_, profile_without, options_)) {
      predictions.push_back(predicted.front());
    }
    return predictions;
  }

  const std::vector<Measurement>& measurements_;
  std::vector<Measurement> short_measurements_;
  const Software& start_;
  const PredictionOptions& options_;
  std::vector<Slot> slots_;
  LinearModel model_;
};

}  // namespace

ProfileFit fit_profile(const std::vector<Measurement>& measurements, const Software& start,
                       platforms::Scope scope, const PredictionOptions& options) {
  return Fitter(measurements, start, scope, options).fit();
}

}  // namespace lockstep::analysis
