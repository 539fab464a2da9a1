#include "analysis/validation/measured_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/validation/contention.hpp"
#include "analysis/validation/dispatch.hpp"
#include "analysis/validation/row_reader.hpp"
#include "analysis/validation/table_columns.hpp"
#include "common/input/table.hpp"
#include "common/resources.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

constexpr size_t most_rows = 100'000;
/// After so many bad rows the rest would only repeat them.
constexpr size_t most_problems = 10;

/// A table's kind follows from its column of measurements. Of these, it is the one that the text names first,
/// since a note further down may mention another.
std::string measured_column(std::string_view text) {
  std::string words = lower_case(text);
  std::ranges::replace_if(
      words, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  constexpr std::array columns = {
      "step_s", "time_us", "metric", "slowdown_mean", "outcome", "time_s", "output_tokens_per_s",
      "ttft_s", "tpot_s"};
  return std::ranges::min(columns, {}, [&](const char* column) { return words.find(column); });
}

TableKind kind_with(const std::string& column) {
  if (std::ranges::count(served_metrics, column, name_of<Metric>) > 0) {
    return TableKind::Serving;
  }
  return column == "time_us"  ? TableKind::Collectives
         : column == "metric" ? TableKind::Inference
                              : TableKind::Training;
}

std::vector<std::string> required_with(const std::string& column) {
  if (kind_with(column) == TableKind::Collectives) {
    return {"op", "bytes", "time_us"};
  }
  return kind_with(column) == TableKind::Inference ? std::vector<std::string>{"metric", "value"}
                                                   : std::vector{column};
}

/// What one of a metric's units in a table is in base units.
double size_of_unit(Metric metric) {
  constexpr std::array units = {1.0, gibibyte.value, 1e-6, 1e-3, 1e-3, 1.0};
  return units[static_cast<size_t>(metric)];
}

Metric inference_metric(const RowReader& cells) {
  constexpr std::array metrics = {Metric::FirstToken, Metric::TimePerToken, Metric::TokensPerGpu};
  return metrics[cells.choice("metric", {name_of(metrics[0]), name_of(metrics[1]), name_of(metrics[2])})];
}

Scenario row_scenario(const Table& table, const Table::Row& row, TableKind kind,
                      const Surroundings& surroundings) {
  ScenarioSource base = surroundings.base;
  base.set("collective=null");
  if (kind != TableKind::Collectives) {
    base.set(kind == TableKind::Training ? "inference=null" : "training=null");
  }
  if (kind == TableKind::Inference) {
    for (const char* key : {"inference.load", "inference.prefill", "inference.targets"}) {
      base.set(key, nullptr);
    }
  }
  return resolve_measured(scenario_of_row(table, row, kind, base), surroundings,
                          kind == TableKind::Collectives ? Needs::Cluster : Needs::Workload,
                          table.place(row));
}

void add_training_cells(const RowReader& cells, Measurement measurement,
                        std::vector<Measurement>& measurements) {
  const auto add = [&](Metric metric, double value) {
    measurement.metric = metric;
    measurement.value = value;
    measurements.push_back(measurement);
  };
  if (cells.has("step_s") || !cells.has("outcome")) {
    add(Metric::StepTime, cells.positive("step_s"));
  }
  if (cells.has("outcome")) {
    add(Metric::Outcome, static_cast<double>(cells.choice("outcome", {"out-of-memory", "ran"})));
  }
  if (cells.has("peak_mem_gib")) {
    add(Metric::PeakMemory, cells.positive("peak_mem_gib") * gibibyte.value);
  }
  if (cells.has("peak_bytes")) {
    const bool reserved = cells.has("peak_kind") && cells.choice("peak_kind", {"allocated", "reserved"}) == 1;
    add(reserved ? Metric::ReservedMemory : Metric::PeakMemory, cells.positive("peak_bytes"));
  }
}

void add_served_cells(const RowReader& cells, const Measurement& row,
                      std::vector<Measurement>& measurements) {
  if (cells.has("statistic")) {
    cells.choice("statistic", {"mean"});
  }
  const size_t before = measurements.size();
  for (const Metric metric : served_metrics) {
    if (const std::string column = name_of(metric); cells.has(column)) {
      Measurement& measurement = measurements.emplace_back(row);
      measurement.id += ": " + column;
      measurement.metric = metric;
      measurement.value = cells.positive(column);
    }
  }
  if (measurements.size() == before) {
    throw InputError(cells.place() + ": nothing was measured; give output_tokens_per_s, ttft_s or tpot_s");
  }
}

void add_row(const Table& table, const Table::Row& row, TableKind kind, const Surroundings& surroundings,
             std::vector<Measurement>& measurements) {
  const RowReader cells(table, row);
  Measurement measurement{table.place(row), cells.text("id"), cells.text("source"), cells.text("grade"),
                          row_scenario(table, row, kind, surroundings)};
  if (measurement.id.empty()) {
    measurement.id = measurement.place;
  }
  if (measurement.source.empty()) {
    measurement.source = cells.text("series");
  }
  const auto add = [&](Metric metric, std::string_view column) {
    measurement.metric = metric;
    measurement.value = cells.positive(column) * size_of_unit(metric);
    measurements.push_back(measurement);
  };
  if (kind == TableKind::Collectives) {
    measurement.collective = {cells.named<workloads::CollectiveKind>("op"), {cells.positive("bytes")}};
    if (!cells.text("algorithm").empty()) {
      measurement.collective->algorithm = cells.named<sim::Algorithm>("algorithm");
    }
    if (cells.text("id").empty()) {
      measurement.id = fmt::format("{} of {} on {} GPUs", name_of(measurement.collective->kind),
                                   pretty(measurement.collective->bytes), measurement.scenario.cluster.gpus);
    }
    add(Metric::CollectiveTime, "time_us");
  } else if (kind == TableKind::Inference) {
    add(inference_metric(cells), "value");
  } else if (kind == TableKind::Serving) {
    add_served_cells(cells, measurement, measurements);
  } else {
    add_training_cells(cells, measurement, measurements);
  }
}

}  // namespace

std::vector<Measurement> read_measured_table(std::string_view text, const std::string& name,
                                             const Surroundings& surroundings, Warnings& warnings) {
  const std::string column = measured_column(text);
  if (column == "slowdown_mean") {
    return read_contention_table(text, name, surroundings);
  }
  if (column == "time_s") {
    return read_dispatch_table(text, name, surroundings);
  }
  const TableKind kind = kind_with(column);
  const Table table(text, name, required_with(column));
  if (table.rows().empty() || table.rows().size() > most_rows) {
    throw InputError(fmt::format("{}: the table has {} rows under its header; give from 1 to {}", name,
                                 with_commas(static_cast<double>(table.rows().size())),
                                 with_commas(most_rows)));
  }
  warn_of_unknown_columns(table, kind, name, warnings);
  std::vector<Measurement> measurements;
  Problems problems;
  for (const Table::Row& row : table.rows()) {
    if (problems.count() < most_problems) {
      problems.attempt([&] { add_row(table, row, kind, surroundings, measurements); });
    }
  }
  problems.throw_if_any();
  return measurements;
}

const std::vector<std::string>& published_tables() {
  static const std::vector<std::string> tables = {"training",        "collectives", "inference", "contention",
                                                  "training-recent", "memory",      "dispatch",  "serving"};
  return tables;
}

std::vector<Measurement> read_published_table(std::string_view table, const Surroundings& surroundings) {
  const std::string& name = published_tables()[choose(table, published_tables())];
  std::vector<Measurement> rows = read_built_in_table(name + ".csv", surroundings);
  for (Measurement& row : rows) {
    row.table = row.metric == Metric::StepTime ? std::optional(name) : std::nullopt;
  }
  return rows;
}

std::vector<Measurement> read_built_in_table(const std::string& name, const Surroundings& surroundings) {
  const auto file = std::find_if(resources().begin(), resources().end(), [&](const Resource& resource) {
    return resource.path == "measured/" + name;
  });
  Warnings none_expected;
  return read_measured_table(file->text, name, surroundings, none_expected);
}

}  // namespace lockstep::analysis
