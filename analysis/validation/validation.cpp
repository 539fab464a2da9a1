#include "analysis/validation/validation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/validation/verdicts.hpp"
#include "common/input/table.hpp"

namespace lockstep::analysis {
namespace {

/// A group's name, after a number that sorts it.
using Label = std::pair<int, std::string>;

struct Criterion {
  const char* by;
  Label (*label)(const Measurement&);
};

std::string or_unnamed(const std::optional<std::string>& name) {
  return name.value_or("").empty() ? "unnamed" : *name;
}

Label size_label(const Measurement& measurement) {
  if (measurement.collective) {
    const bool large = measurement.collective->bytes >= 16 * mebibyte;
    return large ? Label{1, "from 16 MiB"} : Label{0, "below 16 MiB"};
  }
  constexpr std::array largest = {8, 64, 512, 4096};
  constexpr std::array labels = {"1-8 GPUs", "9-64 GPUs", "65-512 GPUs", "513-4,096 GPUs", "over 4,096 GPUs"};
  const auto band =
      std::lower_bound(largest.begin(), largest.end(), measurement.scenario.cluster.gpus) - largest.begin();
  return {static_cast<int>(band), labels[band]};
}

/// What most sets a row apart from others in its table.
Criterion first_criterion(const Measurement& sample) {
  if (sample.collective) {
    return {"op", [](const Measurement& row) { return Label{0, name_of(row.collective->kind)}; }};
  }
  if (sample.dispatch) {
    return {"library", [](const Measurement& row) {
              return Label{0, row.dispatch->plain ? "all-to-all" : name_of(row.dispatch->routing.library)};
            }};
  }
  if (sample.scenario.inference) {
    return {"metric", [](const Measurement& row) { return Label{0, name_of(row.metric)}; }};
  }
  return {"software", [](const Measurement& row) {
            return Label{0, or_unnamed(row.scenario.software.name)};
          }};
}

std::vector<Grouping> groupings_of(const std::vector<Comparison>& rows) {
  const std::vector<Criterion> of_packets = {
      {"pattern",
       [](const Measurement& row) {
         return Label{0, or_unnamed(row.contention->pattern)};
       }},
      {"routing",
       [](const Measurement& row) {
         return Label{0, name_of(row.scenario.cluster.fabric.routing)};
       }},
      {"flow_control", [](const Measurement& row) {
         return Label{0, name_of(row.scenario.cluster.fabric.flow_control)};
       }}};
  std::vector<Criterion> of_hardware = {
      first_criterion(rows.front().measurement),
      Criterion{"source",
                [](const Measurement& row) {
                  return Label{0, or_unnamed(row.source)};
                }},
      Criterion{"gpu",
                [](const Measurement& row) {
                  return Label{0, or_unnamed(row.scenario.cluster.gpu.name)};
                }},
      Criterion{"size", size_label}};
  if (rows.front().measurement.scenario.training) {
    of_hardware.insert(
        of_hardware.begin(),
        {"kind", [](const Measurement& row) {
           return Label{0, row.scenario.model && row.scenario.model->experts > 0 ? "experts" : "dense"};
         }});
  }
  std::vector<Grouping> groupings;
  for (const Criterion& criterion : rows.front().measurement.contention ? of_packets : of_hardware) {
    std::map<Label, Errors> groups;
    for (const Comparison& row : rows) {
      groups[criterion.label(row.measurement)].add(row.error());
    }
    groupings.push_back({criterion.by, {}});
    for (const auto& [label, errors] : groups) {
      groupings.back().groups.emplace_back(label.second, errors);
    }
  }
  return groupings;
}

const char* unit_of(Metric metric) {
  if (metric == Metric::Slowdown) {
    return "slowdown";
  }
  return table_of(metric) == "memory" ? "bytes" : is_throughput(metric) ? "tokens_per_s" : "s";
}

Json to_json(Share share) {
  return {{"count", share.count}, {"of", share.of}};
}

Json to_json(const Comparison& row) {
  const Measurement& measurement = row.measurement;
  return {{"id", measurement.id},
          {"source", measurement.source},
          {"gpu", or_unnamed(measurement.scenario.cluster.gpu.name)},
          {"measured", measurement.value},
          {"predicted", row.predicted},
          {"error", row.error()},
          {"unit", unit_of(measurement.metric)}};
}

}  // namespace

void Errors::add(double error) {
  ++rows;
  mean += (std::abs(error) - mean) / rows;
  bias += (error - bias) / rows;
  worst = std::abs(error) > std::abs(worst) ? error : worst;
  sizes.push_back(std::abs(error));
}

double Errors::median() const {
  std::vector<double> sorted = sizes;
  std::ranges::sort(sorted);
  return sorted.empty() ? 0 : (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

std::string table_of(Metric metric) {
  constexpr std::array tables = {"training",  "memory",     "collectives", "inference", "inference",
                                 "inference", "contention", "memory",      "memory",    "dispatch",
                                 "serving",   "serving",    "serving"};
  return tables[static_cast<size_t>(metric)];
}

Validation validate(const std::vector<Measurement>& all, const PredictionOptions& options) {
  std::vector<Measurement> measurements = all;
  std::erase_if(measurements, [](const Measurement& row) { return row.metric == Metric::Outcome; });
  const auto predictions = predict_all(
      measurements, [&](size_t index) { return std::vector{measurements[index].scenario.software}; },
      options);
  Validation validation{.outcomes = outcomes_of(all)};
  for (size_t index = 0; index < measurements.size(); ++index) {
    const std::string name = measurements[index].table.value_or(table_of(measurements[index].metric));
    auto table = std::find_if(validation.tables.begin(), validation.tables.end(),
                              [&](const ValidatedTable& candidate) { return candidate.name == name; });
    if (table == validation.tables.end()) {
      table = validation.tables.insert(table, {name});
    }
    table->rows.push_back({measurements[index], predictions[index].front()});
    table->errors.add(table->rows.back().error());
  }
  for (ValidatedTable& table : validation.tables) {
    table.groupings = groupings_of(table.rows);
    if (table.has_steps()) {
      table.fitting = fitting_runs(table.rows);
      table.ordered = ordered_pairs(table.rows);
      table.ranking = ranking_of(table.rows);
    }
    if (table.name == table_of(Metric::StepTime)) {
      validation.fitting = table.fitting;
      validation.ordered = table.ordered;
    }
  }
  return validation;
}

Json to_json(const Errors& errors) {
  return {{"rows", errors.rows},
          {"mean_error", errors.mean},
          {"median_error", errors.median()},
          {"bias", errors.bias},
          {"worst_error", errors.worst}};
}

Json to_json(const Validation& validation) {
  Json json = {{"format_version", format_version}};
  for (const ValidatedTable& table : validation.tables) {
    Json summary = to_json(table.errors);
    if (table.name == table_of(Metric::Slowdown)) {
      summary["simulated"] = true;
    }
    for (const Grouping& grouping : table.groupings) {
      for (const auto& [name, errors] : grouping.groups) {
        summary["by_" + grouping.by][name] = to_json(errors);
      }
    }
    if (table.has_steps()) {
      summary["fitting"] = to_json(table.fitting);
      summary["ordered_pairs"] = to_json(table.ordered);
      summary["ranking"] = {{"jobs", table.ranking.jobs},
                            {"mean_loss", table.ranking.mean_loss},
                            {"worst_loss", table.ranking.worst_loss}};
    }
    for (const Comparison& row : table.rows) {
      summary["comparisons"].push_back(to_json(row));
    }
    json[table.name] = std::move(summary);
  }
  if (const Outcomes& outcomes = validation.outcomes; outcomes.ran.of + outcomes.ran_out.of > 0) {
    json["outcomes"] = {{"ran", to_json(outcomes.ran)},
                        {"out_of_memory", to_json(outcomes.ran_out)},
                        {"misjudged", outcomes.misjudged}};
  }
  return json;
}

std::string validation_csv(const Validation& validation) {
  std::string csv = csv_line({"table", "id", "source", "gpu", "measured", "predicted", "error", "unit"});
  for (const ValidatedTable& table : validation.tables) {
    for (const Comparison& row : table.rows) {
      const Measurement& measurement = row.measurement;
      csv += csv_line({table.name, measurement.id, or_unnamed(measurement.source),
                       or_unnamed(measurement.scenario.cluster.gpu.name),
                       fmt::format("{:.6g}", measurement.value), fmt::format("{:.6g}", row.predicted),
                       fmt::format("{:.5f}", row.error()), unit_of(measurement.metric)});
    }
  }
  return csv;
}

}  // namespace lockstep::analysis
