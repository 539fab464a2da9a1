#include "analysis/calibration/calibration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

using platforms::Scope;
using platforms::Software;

std::vector<Measurement> of_scope(std::vector<Measurement> measurements, Scope scope) {
  std::erase_if(measurements, [&](const Measurement& measurement) {
    return table_of(measurement.metric) == "memory" || measurement.contention || measurement.dispatch ||
           measurement.collective.has_value() != (scope == Scope::Site);
  });
  return measurements;
}

/// One profile describes one framework, so a table that mixes them is cut down to the stated one.
void keep_one_framework(std::vector<Measurement>& runs, const std::optional<Software>& stated,
                        Warnings& warnings) {
  std::set<std::string> names;
  for (const Measurement& run : runs) {
    names.insert(run.scenario.software.name.value_or(""));
  }
  if (names.size() < 2) {
    return;
  }
  if (!stated || !names.contains(stated->name.value_or(""))) {
    throw InputError(
        fmt::format("the rows name several software profiles ({}); set the scenario's software to "
                    "the one to calibrate",
                    join({names.begin(), names.end()})));
  }
  const size_t dropped =
      std::erase_if(runs, [&](const Measurement& run) { return run.scenario.software.name != stated->name; });
  warnings.push_back(fmt::format("{} rows are not used, since their software is not {}", dropped,
                                 quote(stated->name.value_or(""))));
}

void add_errors(const std::vector<Measurement>& measurements, const std::vector<std::vector<double>>& before,
                const ProfileFit& fit, Calibration& calibration) {
  std::vector<ErrorChange>& changes = calibration.errors;
  for (size_t row = 0; row < measurements.size(); ++row) {
    const std::string table = table_of(measurements[row].metric);
    auto change = std::find_if(changes.begin(), changes.end(),
                               [&](const ErrorChange& candidate) { return candidate.table == table; });
    if (change == changes.end()) {
      change = changes.insert(change, {table});
    }
    const double measured = measurements[row].value;
    change->before.add(before[row].front() / measured - 1);
    change->after.add(fit.predictions[row] / measured - 1);
    const auto left_out = [&](const std::vector<double>& predictions, std::optional<Errors>& errors) {
      if (predictions.empty()) {
        return std::optional<double>();
      }
      errors = errors.value_or(Errors{});
      errors->add(predictions[row] / measured - 1);
      return std::optional(predictions[row]);
    };
    calibration.rows.push_back({measurements[row].id, measured, fit.predictions[row],
                                left_out(fit.left_out_predictions, change->left_out),
                                left_out(fit.source_left_out_predictions, change->source_left_out)});
  }
}

void add_unmeasured(Scope scope, platforms::Generation generation, Calibration& calibration) {
  for (size_t number = 0; number < platforms::software_numbers().size(); ++number) {
    if (const platforms::NumberInfo& info = platforms::software_numbers()[number]; info.scope == scope) {
      const double value = number_of(calibration.profile, number, generation);
      calibration.numbers.push_back({info, std::nullopt, value, value});
    }
  }
}

/// A fit that stays this far off has met something that no number of a profile stands for.
void warn_of_poor_fits(Calibration& calibration) {
  constexpr double poor_error = 0.25;
  for (const ErrorChange& change : calibration.errors) {
    if (change.after.mean > poor_error) {
      calibration.warnings.push_back(
          fmt::format("the profile still misses the {} rows by {:.0f}%; check their units, and that the "
                      "scenario describes the hardware that they ran on",
                      change.table, 100 * change.after.mean));
    }
  }
}

Json to_json(const FittedNumber& fitted) {
  const std::string unit = fitted.number.is_time ? "_s" : "";
  Json json = {{"name", fitted.number.name}};
  if (fitted.generation) {
    json["generation"] = name_of(*fitted.generation);
  }
  json["before" + unit] = fitted.before;
  json["after" + unit] = fitted.after;
  json["determined"] = fitted.determined;
  json["at_limit"] = fitted.at_limit;
  if (fitted.determined && !fitted.at_limit) {
    json["uncertainty" + unit] = fitted.uncertainty;
  }
  return json;
}

}  // namespace

Calibration calibrate(const std::vector<Measurement>& measurements, const std::optional<Software>& stated,
                      const PredictionOptions& options) {
  Calibration calibration;
  const std::vector<Measurement> collectives = of_scope(measurements, Scope::Site);
  std::vector<Measurement> runs = of_scope(measurements, Scope::Framework);
  if (collectives.empty() && runs.empty()) {
    throw InputError(
        "the files hold no time that can be simulated; give a log of a collective on two or more "
        "GPUs, or a table of steps");
  }
  keep_one_framework(runs, stated, calibration.warnings);
  const Scenario& first = (runs.empty() ? collectives : runs).front().scenario;
  const Software start = stated.value_or(first.software);
  if (start.ideal) {
    throw InputError(
        "software: the ideal profile has no numbers to fit; start from another, such as megatron-core");
  }

  calibration.profile = start;
  const auto fit_scope = [&](const std::vector<Measurement>& rows, Scope scope) {
    if (rows.empty()) {
      add_unmeasured(scope, first.cluster.gpu.generation, calibration);
      return;
    }
    const auto before = predict_all(
        rows, [&](size_t) { return std::vector{start}; }, options);
    const ProfileFit fit = fit_profile(rows, calibration.profile, scope, options);
    calibration.profile = fit.profile;
    calibration.numbers.insert(calibration.numbers.end(), fit.numbers.begin(), fit.numbers.end());
    add_errors(rows, before, fit, calibration);
  };
  fit_scope(collectives, Scope::Site);
  fit_scope(runs, Scope::Framework);
  warn_of_poor_fits(calibration);
  return calibration;
}

std::string profile_text(Software profile, const std::string& name) {
  if (profile.name != name) {
    profile.description = "Calibrated, starting from " + profile.name.value_or("an unnamed profile");
  }
  profile.version = platforms::profile_version;
  profile.name = name;
  Json json;
  write_keys(profile, json);
  return json_text(json);
}

Json to_json(const Calibration& calibration) {
  Json json = {{"format_version", format_version}};
  for (const ErrorChange& change : calibration.errors) {
    json[change.table] = {{"before", to_json(change.before)}, {"after", to_json(change.after)}};
    if (change.left_out) {
      json[change.table]["left_out"] = to_json(*change.left_out);
    }
    if (change.source_left_out) {
      json[change.table]["source_left_out"] = to_json(*change.source_left_out);
    }
  }
  for (const FittedRow& row : calibration.rows) {
    Json& entry = json["rows"].emplace_back(
        Json{{"id", row.id}, {"measured", row.measured}, {"predicted", row.predicted}});
    if (row.left_out) {
      entry["left_out"] = *row.left_out;
    }
    if (row.source_left_out) {
      entry["source_left_out"] = *row.source_left_out;
    }
  }
  for (const FittedNumber& fitted : calibration.numbers) {
    json["numbers"].push_back(to_json(fitted));
  }
  json["warnings"] = calibration.warnings;
  return json;
}

}  // namespace lockstep::analysis
