#include "analysis/validation/table_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/validation/row_reader.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

enum class Cell { Word, Number, Flag };

/// Columns that carry the keys of the same name in one section of a scenario.
struct ShortColumns {
  std::string section;
  Cell cell;
  std::vector<std::string> names;
};

std::vector<ShortColumns> short_columns(TableKind kind) {
  std::vector<ShortColumns> columns = {
      {"", Cell::Word, {"software"}},
      {"cluster.", Cell::Word, {"gpu"}},
      {"cluster.", Cell::Number, {"gpus", "gpus_per_node", "nics_per_node"}}};
  if (kind == TableKind::Collectives) {
    return columns;
  }
  columns.insert(
      columns.end(),
      {{"model.",
        Cell::Number,
        {"layers", "hidden", "heads", "kv_heads", "head_dim", "ffn", "vocab", "experts", "top_k"}},
       {"model.", Cell::Word, {"mlp"}},
       {"model.", Cell::Flag, {"tied_embeddings"}},
       {"plan.", Cell::Number, {"tp", "cp", "pp", "dp", "ep", "micro_batch", "virtual_stages", "zero"}},
       {"plan.", Cell::Word, {"order", "schedule", "recompute"}},
       {"plan.", Cell::Flag, {"sequence_parallel", "tp_overlap", "dp_overlap"}}});
  if (kind == TableKind::Training) {
    columns.push_back({"training.", Cell::Number, {"seq_len", "global_batch"}});
    columns.push_back({"training.", Cell::Word, {"precision", "attention"}});
  } else {
    columns.push_back({"inference.", Cell::Number, {"input_tokens", "output_tokens", "batch"}});
    columns.push_back({"inference.", Cell::Word, {"precision", "kv_precision"}});
  }
  return columns;
}

/// Labels, measurements, and the columns that are not simply a key.
std::vector<std::string> other_columns(TableKind kind) {
  std::vector<std::string> names = {"id",    "source", "series",   "grade", "assumed",
                                    "notes", "nodes",  "nic_gbps", "site",  "reference"};
  if (kind == TableKind::Collectives) {
    names.insert(names.end(), {"op", "algorithm", "bytes", "time_us", "busbw_gbs"});
  } else if (kind == TableKind::Training) {
    names.insert(names.end(), {"model", "step_s", "peak_mem_gib", "outcome", "peak_bytes", "peak_kind"});
  } else if (kind == TableKind::Serving) {
    names.insert(names.end(),
                 {"model", "output_tokens_per_s", "ttft_s", "tpot_s", "statistic", "source_file", "engine",
                  "engine_version", "load", "concurrency", "rate_per_s", "requests", "lengths",
                  "max_batch_tokens", "max_batch_size", "memory_fraction", "prefix_cache"});
  } else {
    names.insert(names.end(), {"model", "metric", "value"});
  }
  return names;
}

bool is_dotted_key(const std::string& column) {
  return column.find('.') != std::string::npos;
}

Json as_json(double number) {
  constexpr double largest_whole = 1e15;
  const bool whole = number == std::floor(number) && std::abs(number) < largest_whole;
  return whole ? Json(static_cast<std::int64_t>(number)) : Json(number);
}

/// As spreadsheets and people write them.
std::optional<bool> as_flag(const std::string& text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") {
    return true;
  }
  if (word == "false" || word == "no" || word == "off") {
    return false;
  }
  return std::nullopt;
}

Json value_of(const Table& table, const Table::Row& row, const std::string& column, Cell cell) {
  const std::string text = table.text(row, column);
  if (cell == Cell::Number) {
    return as_json(*table.number(row, column));
  }
  if (cell == Cell::Flag && (as_flag(text) || text == "0" || text == "1")) {
    return as_flag(text).value_or(text == "1");
  }
  return text;
}

/// For a dotted column, whose key's type is not known here.
Json any_value_of(const Table& table, const Table::Row& row, const std::string& column) {
  const std::string text = table.text(row, column);
  if (text.find_first_not_of("0123456789.,") == std::string::npos) {
    return value_of(table, row, column, Cell::Number);
  }
  const std::optional<bool> flag = as_flag(text);
  return flag ? Json(*flag) : parse_value(text);
}

/// Beside a full set of dimensions the `model` cell is a label, and otherwise a preset or a path.
void set_model(const Table& table, const Table::Row& row, ScenarioSource& scenario) {
  const auto given = [&](const char* column) { return !table.text(row, column).empty(); };
  if (given("layers") && given("hidden") && given("heads") && given("vocab")) {
    scenario.set("model", Json::object());
    if (given("model")) {
      scenario.set("model.name", table.text(row, "model"));
    }
  } else if (given("model")) {
    scenario.set("model", table.text(row, "model"));
  }
}

void set_nodes_and_nics(const Table& table, const Table::Row& row, ScenarioSource& scenario) {
  // A run inside one node has 0 for the NICs that it does not use.
  if (table.number(row, "nics_per_node") == 0) {
    scenario.set("cluster.nics_per_node", nullptr);
  }
  if (const double gbps = table.number(row, "nic_gbps").value_or(0); gbps != 0) {
    scenario.set("cluster.nic_bandwidth", fmt::format("{}Gb/s", gbps));
  }
  if (const std::optional<double> nodes = table.number(row, "nodes")) {
    const std::optional<double> per_node = table.number(row, "gpus_per_node");
    const std::optional<double> gpus = table.number(row, "gpus");
    if (!gpus && !per_node) {
      throw InputError(table.place(row) + ": nodes needs a gpus or gpus_per_node cell beside it");
    }
    if (gpus && per_node && std::ceil(*gpus / *per_node) != *nodes) {
      throw InputError(fmt::format("{}: {} GPUs at {} a node are not {} nodes; correct one of them",
                                   table.place(row), *gpus, *per_node, *nodes));
    }
    scenario.set("cluster.gpus", as_json(gpus ? *gpus : *nodes * *per_node));
    if (!per_node && *nodes > 1) {
      scenario.set("cluster.gpus_per_node", as_json(*gpus / *nodes));
    }
  }
}

/// "uniform-0.8" means from 80% to 100% of the figure. Lengths of which only the mean is known count as
/// fixed.
void set_lengths(const Table& table, const Table::Row& row, ScenarioSource& scenario) {
  constexpr std::string_view uniform = "uniform-";
  const std::string lengths = lower_case(table.text(row, "lengths"));
  if (lengths.empty() || lengths == "fixed" || lengths == "mean") {
    return;
  }
  const double least =
      lengths.starts_with(uniform) ? parse_number(lengths.substr(uniform.size())).value_or(0) : 0;
  if (least <= 0 || least > 1) {
    throw InputError(fmt::format("{}: lengths is {}; give fixed, mean, or a range such as uniform-0.8",
                                 table.place(row), quote(lengths)));
  }
  for (const std::string column : {"input_tokens", "output_tokens"}) {
    const double most = RowReader(table, row).positive(column);
    scenario.set("inference." + column, {{"min", as_json(std::ceil(least * most))}, {"max", as_json(most)}});
  }
}

void set_load(const Table& table, const Table::Row& row, ScenarioSource& scenario) {
  constexpr std::array<std::pair<const char*, const char*>, 6> numbers = {
      {{"concurrency", "load.concurrency"},
       {"rate_per_s", "load.requests_per_s"},
       {"requests", "load.requests"},
       {"max_batch_tokens", "scheduler.max_batch_tokens"},
       {"max_batch_size", "scheduler.max_sequences"},
       {"memory_fraction", "scheduler.memory_fraction"}}};
  const RowReader cells(table, row);
  if (cells.has("engine") && !cells.has("software")) {
    scenario.set("software", cells.text("engine"));
  }
  if (cells.has("load") || cells.has("concurrency") || cells.has("rate_per_s") ||
      !scenario.has("inference.load")) {
    scenario.set("inference.load", Json::object());
  }
  if (cells.has("load")) {
    // Each kind of load needs its own cell.
    cells.positive(numbers[cells.choice("load", {"concurrency", "rate", "offline"})].first);
  }
  for (const auto& [column, key] : numbers) {
    if (cells.has(column)) {
      scenario.set(std::string("inference.") + key, value_of(table, row, column, Cell::Number));
    }
  }
  if (cells.has("prefix_cache")) {
    scenario.set("inference.scheduler.prefix_cache", value_of(table, row, "prefix_cache", Cell::Flag));
  }
  scenario.set("inference.targets", nullptr);
  set_lengths(table, row, scenario);
}

}  // namespace

ScenarioSource scenario_of_row(const Table& table, const Table::Row& row, TableKind kind,
                               ScenarioSource base) {
  if (kind != TableKind::Collectives) {
    set_model(table, row, base);
  }
  for (const ShortColumns& columns : short_columns(kind)) {
    for (const std::string& column : columns.names) {
      if (!table.text(row, column).empty()) {
        base.set(columns.section + column, value_of(table, row, column, columns.cell));
      }
    }
  }
  set_nodes_and_nics(table, row, base);
  if (kind == TableKind::Serving) {
    set_load(table, row, base);
  }
  for (const std::string& column : table.columns()) {
    if (is_dotted_key(column) && !table.text(row, column).empty()) {
      base.set(column, any_value_of(table, row, column));
    }
  }
  return base;
}

void warn_of_unknown_columns(const Table& table, TableKind kind, const std::string& name,
                             Warnings& warnings) {
  std::vector<std::string> known = other_columns(kind);
  for (const ShortColumns& columns : short_columns(kind)) {
    known.insert(known.end(), columns.names.begin(), columns.names.end());
  }
  for (const std::string& column : table.columns()) {
    const auto is_it = [&](const std::string& candidate) { return same_name(column, candidate); };
    if (!column.empty() && !is_dotted_key(column) && std::none_of(known.begin(), known.end(), is_it)) {
      warnings.push_back(fmt::format(
          "{}: the column {} is not used (any key can be given with its dots, as in plan.bucket); {}", name,
          quote(column), suggest(column, known)));
    }
  }
}

}  // namespace lockstep::analysis
