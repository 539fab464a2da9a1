#include "analysis/sweep/results_table.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "common/input/table.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

std::string on_one_line(const std::string& message) {
  std::string text;
  for (const std::string& line : split(message, '\n')) {
    const char* separator = text.empty() ? "" : (text.ends_with(':') ? " " : " | ");
    text += trim(line).empty() ? "" : separator + std::string(trim(line));
  }
  return text;
}

std::string cell_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

std::string status_of(const TaskOutcome& outcome) {
  constexpr std::array kinds = {status_ok, "impossible", "failed", "crashed", "timed out"};
  const std::string kind = kinds[static_cast<size_t>(outcome.ending)];
  return outcome.ending == TaskOutcome::Ending::Done ? kind : kind + ": " + on_one_line(outcome.text);
}

void ResultsTable::add(const std::vector<Setting>& values, const std::string& status, const Json& result,
                       const std::string& file) {
  Row& row = rows_.emplace_back();
  keys_.clear();
  for (const Setting& setting : values) {
    keys_.push_back(setting.key);
    const auto [cell, is_new] = cell_of_value_.try_emplace(setting.value);
    if (is_new) {
      cell->second = cell_of(Json::parse(setting.value));
    }
    row.cells.push_back(cell->second);
  }
  row.cells.push_back(status);
  row.file = file;
  for (const auto& [name, value] : result.items()) {
    if (name == "warnings") {
      row.warnings = value.get<Warnings>();
    } else if (name == "jobs") {
      for (size_t job = 0; job < value.size(); ++job) {
        add_fields(row, "jobs." + std::to_string(job), value[job]);
      }
    } else if (name != "format_version" && name != "scenario" && name != "point") {
      add_fields(row, name, value);
    }
  }
}

void ResultsTable::add_fields(Row& row, const std::string& name, const Json& value) {
  if (value.is_object()) {
    for (const auto& [inner_name, inner] : value.items()) {
      add_fields(row, name + "." + inner_name, inner);
    }
  } else if (!value.is_array() && !value.is_null()) {
    const auto [entry, is_new] = column_of_field_.try_emplace(name, keys_.size() + 1 + fields_.size());
    if (is_new) {
      // A key and a field may share a name, as inference.batch = max does with the batch that was found.
      fields_.push_back(std::ranges::count(keys_, name) > 0 ? "result." + name : name);
    }
    row.cells.resize(std::max(row.cells.size(), entry->second + 1));
    row.cells[entry->second] = cell_of(value);
  }
}

size_t ResultsTable::count(const std::string& status) const {
  return std::ranges::count_if(rows_, [&](const Row& row) { return row.cells[keys_.size()] == status; });
}

std::string ResultsTable::field(size_t row, const std::string& name) const {
  const auto column = column_of_field_.find(name);
  const bool is_there = column != column_of_field_.end() && column->second < rows_[row].cells.size();
  return is_there ? rows_[row].cells[column->second] : "";
}

size_t ResultsTable::count_with(const std::string& name) const {
  size_t found = 0;
  for (size_t row = 0; row < size(); ++row) {
    found += field(row, name).empty() ? 0 : 1;
  }
  return found;
}

Warnings ResultsTable::shared_warnings() const {
  std::optional<Warnings> shared;
  for (size_t row = 0; row < size(); ++row) {
    if (status(row) == status_ok) {
      shared = shared.value_or(warnings(row));
      std::erase_if(*shared,
                    [&](const std::string& text) { return std::ranges::count(warnings(row), text) == 0; });
    }
  }
  return shared.value_or(Warnings{});
}

std::string ResultsTable::csv() const {
  Row header{keys_, {"warnings"}, "file"};
  header.cells.emplace_back("status");
  header.cells.insert(header.cells.end(), fields_.begin(), fields_.end());
  const auto line_of = [&](const Row& row) {
    std::vector<std::string> cells = row.cells;
    cells.resize(header.cells.size());
    cells.insert(cells.end(), {join(row.warnings, " | "), row.file});
    return csv_line(cells);
  };
  std::string text = line_of(header);
  for (const Row& row : rows_) {
    text += line_of(row);
  }
  return text;
}

}  // namespace lockstep::analysis
