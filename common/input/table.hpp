// CSV tables, read as spreadsheets save them and written so that spreadsheets open them safely.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

class Table {
 public:
  struct Row {
    int line = 0;
    std::vector<std::string> cells;
  };

  /// The header is the first row that has every `required` column; titles above it and blank rows are
  /// passed over. Commas, semicolons or tabs separate cells. Throws InputError with `source` and the line.
  Table(std::string_view text, std::string source, const std::vector<std::string>& required);

  const std::vector<std::string>& columns() const { return columns_; }
  const std::vector<Row>& rows() const { return rows_; }

  /// The trimmed cell; empty if the table has no such column. Names match in any case, and a space in a
  /// header stands for '_'.
  std::string text(const Row& row, std::string_view column) const;

  /// Nothing for an empty cell. Reads decimal commas where they cannot be thousands separators, and
  /// throws InputError for what is ambiguous or no number.
  std::optional<double> number(const Row& row, std::string_view column) const;

  /// "runs.csv, line 7"
  std::string place(const Row& row) const;

 private:
  std::string source_;
  std::vector<std::string> columns_;
  std::vector<Row> rows_;
  /// As far as the table's numbers show it.
  std::optional<char> decimal_mark_;
};

/// One line of CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace lockstep
