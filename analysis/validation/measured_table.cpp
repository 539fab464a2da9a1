#include "analysis/validation/measured_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/validation/contention.hpp"
#include "analysis/validation/table_columns.hpp"
#include "common/input/table.hpp"
#include "common/resources.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

constexpr size_t most_rows = 100'000;
/// After so many bad rows the rest would only repeat them.
constexpr size_t most_problems = 10;

/// The kind whose measured column the text names first.
TableKind kind_of_table(std::string_view text) {
  std::string words = lower_case(text);
  std::replace_if(
      words.begin(), words.end(), [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  if (words.find("step_s") != std::string::npos) {
    return TableKind::Training;
  }
  if (words.find("time_us") != std::string::npos) {
    return TableKind::Collectives;
  }
  return words.find("metric") != std::string::npos ? TableKind::Inference : TableKind::Training;
}

std::vector<std::string> required_columns(TableKind kind) {
  if (kind == TableKind::Collectives) {
    return {"op", "bytes", "time_us"};
  }
  if (kind == TableKind::Inference) {
    return {"metric", "value"};
  }
  return {"step_s"};
}

/// What one of a metric's units in a table is in base units.
double size_of_unit(Metric metric) {
  constexpr std::array units = {1.0, gibibyte.value, 1e-6, 1e-3, 1e-3, 1.0};
  return units[static_cast<size_t>(metric)];
}

class RowReader {
 public:
  RowReader(const Table& table, const Table::Row& row) : table_(table), row_(row) {}

  std::string text(std::string_view column) const { return table_.text(row_, column); }

  double positive(std::string_view column) const {
    const double number = table_.number(row_, column).value_or(0);
    if (number < Range::smallest || number > Range::largest) {
      throw InputError(fmt::format("{}: {} is {}; give a number above 0", table_.place(row_), column,
                                   text(column).empty() ? "empty" : quote(text(column))));
    }
    return number;
  }

  size_t choice(std::string_view column, const std::vector<std::string>& choices) const {
    try {
      return choose(text(column), choices);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}: {}", table_.place(row_), column, error.what()));
    }
  }

  template <Named Enum>
  Enum named(std::string_view column) const {
    return static_cast<Enum>(choice(column, all_names<Enum>()));
  }

 private:
  const Table& table_;
  const Table::Row& row_;
};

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
  return resolve_measured(scenario_of_row(table, row, kind, base), surroundings,
                          kind == TableKind::Collectives ? Needs::Cluster : Needs::Workload,
                          table.place(row));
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
  } else {
    add(Metric::StepTime, "step_s");
    if (!cells.text("peak_mem_gib").empty()) {
      add(Metric::PeakMemory, "peak_mem_gib");
    }
  }
}

}  // namespace

std::vector<Measurement> read_measured_table(std::string_view text, const std::string& name,
                                             const Surroundings& surroundings, Warnings& warnings) {
  if (lower_case(text).find(name_of(Metric::Slowdown)) != std::string::npos) {
    return read_contention_table(text, name, surroundings);
  }
  const TableKind kind = kind_of_table(text);
  const Table table(text, name, required_columns(kind));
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
  static const std::vector<std::string> tables = {"training", "collectives", "inference", "contention"};
  return tables;
}

std::vector<Measurement> read_published_table(std::string_view table, const Surroundings& surroundings) {
  return read_built_in_table(published_tables()[choose(table, published_tables())] + ".csv", surroundings);
}

std::vector<Measurement> read_built_in_table(const std::string& name, const Surroundings& surroundings) {
  const auto file = std::find_if(resources().begin(), resources().end(), [&](const Resource& resource) {
    return resource.path == "measured/" + name;
  });
  Warnings none_expected;
  return read_measured_table(file->text, name, surroundings, none_expected);
}

}  // namespace lockstep::analysis
