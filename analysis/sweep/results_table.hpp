// results.csv: a row for each point, with its keys, its status and every scalar of its result.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/sweep/sweep.hpp"
#include "common/errors.hpp"
#include "common/input/json.hpp"
#include "common/process/pool.hpp"

namespace lockstep::analysis {

constexpr const char* status_ok = "ok";

/// "ok", or on one line a kind and a reason, as in "impossible: ..." and "timed out: ...".
std::string status_of(const TaskOutcome& outcome);

class ResultsTable {
 public:
  /// Every point has the same keys in `values`. `file` is where the whole result is kept, if anywhere.
  void add(const std::vector<Setting>& values, const std::string& status, const Json& result,
           const std::string& file);

  size_t size() const { return rows_.size(); }
  const std::string& status(size_t row) const { return rows_[row].cells[keys_.size()]; }
  /// The rows that have this status.
  size_t count(const std::string& status) const;
  /// A field of the result, as text; empty if the row lacks it.
  std::string field(size_t row, const std::string& name) const;
  const std::vector<std::string>& fields() const { return fields_; }
  /// The rows that have this field.
  size_t count_with(const std::string& name) const;
  const Warnings& warnings(size_t row) const { return rows_[row].warnings; }
  /// Those that every row with a result has.
  Warnings shared_warnings() const;

  std::string csv() const;

 private:
  struct Row {
    /// The keys' values, the status, and then the fields in the order of `fields_`, as far as it has them.
    std::vector<std::string> cells;
    Warnings warnings;
    std::string file;
  };

  void add_fields(Row& row, const std::string& name, const Json& value);

  std::vector<std::string> keys_;
  std::vector<std::string> fields_;
  std::map<std::string, size_t> column_of_field_;
  /// A search has tens of thousands of rows, with the same few values.
  std::map<std::string, std::string> cell_of_value_;
  std::vector<Row> rows_;
};

}  // namespace lockstep::analysis
