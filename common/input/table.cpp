#include "common/input/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/errors.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace lockstep {

namespace {

/// The bytes at the top of a table in which its header is looked for.
constexpr size_t room_for_header = 1 << 20;

struct Split {
  std::vector<Table::Row> rows;
  /// Where a quote opened that never closes.
  std::optional<int> unclosed_line;
};

/// Cuts text into rows that are not blank, by the quoting rules of RFC 4180.
Split split_rows(std::string_view text, char separator) {
  Split result;
  Table::Row row{1, {""}};
  int line = 1;
  const auto end_row = [&] {
    std::for_each(row.cells.begin(), row.cells.end(),
                  [](std::string& cell) { cell = std::string(trim(cell)); });
    if (std::any_of(row.cells.begin(), row.cells.end(), [](const auto& cell) { return !cell.empty(); })) {
      result.rows.push_back(std::move(row));
    }
    row = {line, {""}};
  };
  for (size_t position = 0; position < text.size(); ++position) {
    const char letter = text[position];
    line += letter == '\n' ? 1 : 0;
    if (result.unclosed_line) {
      if (letter != '"' || text.substr(position + 1).starts_with('"')) {
        row.cells.back() += letter;
        position += letter == '"' ? 1 : 0;
      } else {
        result.unclosed_line.reset();
      }
    } else if (letter == '"' && trim(row.cells.back()).empty()) {
      result.unclosed_line = line;
    } else if (letter == separator) {
      row.cells.emplace_back();
    } else if (letter == '\n') {
      end_row();
    } else {
      row.cells.back() += letter;
    }
  }
  end_row();
  return result;
}

std::string column_name(std::string_view header) {
  std::string name = lower_case(header);
  std::replace(name.begin(), name.end(), ' ', '_');
  return name;
}

std::vector<std::string> missing_columns(const Table::Row& row, const std::vector<std::string>& required) {
  std::vector<std::string> missing;
  for (const std::string& name : required) {
    const auto is_it = [&](const std::string& cell) { return same_name(column_name(cell), name); };
    if (std::none_of(row.cells.begin(), row.cells.end(), is_it)) {
      missing.push_back(name);
    }
  }
  return missing;
}

void check_size(std::string_view text, char separator, const std::string& source) {
  if (std::ranges::count(text, separator) + std::ranges::count(text, '\n') > limits::table_cells) {
    throw InputError(
        fmt::format("{}: it has more than the limit of {} cells; delete the columns that are not needed",
                    source, with_commas(limits::table_cells)));
  }
}

/// The rows from the header on, with whichever separator gives a header.
Split rows_from_header(std::string_view text, const std::string& source,
                       const std::vector<std::string>& required) {
  std::vector<std::string> least_missing = required;
  int nearest_line = 1;
  for (const char separator : {',', ';', '\t', '|'}) {
    Split split = split_rows(text.substr(0, room_for_header), separator);
    for (std::ptrdiff_t row = 0; row < std::ssize(split.rows); ++row) {
      const std::vector<std::string> missing = missing_columns(split.rows[row], required);
      if (missing.empty()) {
        check_size(text, separator, source);
        if (text.size() > room_for_header) {
          split = split_rows(text, separator);
        }
        split.rows.erase(split.rows.begin(), split.rows.begin() + row);
        return split;
      }
      if (missing.size() < least_missing.size()) {
        least_missing = missing;
        nearest_line = split.rows[row].line;
      }
    }
  }
  throw InputError(fmt::format("{}, line {}: the table needs a header row with the columns {}; missing: {}",
                               source, nearest_line, join(required), join(least_missing)));
}

/// Whether `mark` splits a number's whole part into groups of three, as in "1,234,567.8".
bool groups_thousands(std::string_view cell, char mark) {
  const std::vector<std::string> groups = split(cell.substr(0, cell.find(mark == ',' ? '.' : ',')), mark);
  const std::string_view first = std::string_view(groups.front()).substr(cell.starts_with('-') ? 1 : 0);
  const auto has_three_digits = [](const std::string& group) {
    return group.size() == 3 && group.find_first_not_of("0123456789") == std::string::npos;
  };
  return groups.size() > 1 && !first.empty() && first.size() <= 3 && first.front() != '0' &&
         std::all_of(groups.begin() + 1, groups.end(), has_three_digits);
}

/// The number in a cell, given which of '.' and ',' is the decimal mark.
std::optional<double> number_with(std::string cell, char decimal_mark) {
  const char thousands_mark = decimal_mark == '.' ? ',' : '.';
  if (groups_thousands(cell, thousands_mark) && cell.rfind(thousands_mark) < cell.find(decimal_mark)) {
    std::erase(cell, thousands_mark);
  }
  if (cell.find(thousands_mark) != std::string::npos) {
    return std::nullopt;
  }
  std::replace(cell.begin(), cell.end(), ',', '.');
  return parse_number(cell);
}

/// The decimal mark, if some cells can be read only with it and none only with the other.
std::optional<char> evident_decimal_mark(const std::vector<Table::Row>& rows) {
  bool point = false;
  bool comma = false;
  for (const Table::Row& row : rows) {
    for (const std::string& cell : row.cells) {
      const bool with_point = number_with(cell, '.').has_value();
      const bool with_comma = number_with(cell, ',').has_value();
      point = point || (with_point && !with_comma);
      comma = comma || (with_comma && !with_point);
    }
  }
  return point == comma ? std::nullopt : std::optional(point ? '.' : ',');
}

}  // namespace

Table::Table(std::string_view text, std::string source, const std::vector<std::string>& required)
    : source_(std::move(source)) {
  Split split = rows_from_header(text, source_, required);
  if (split.unclosed_line) {
    throw InputError(fmt::format("{}, line {}: a quote is never closed", source_, *split.unclosed_line));
  }
  const Row header = split.rows.front();
  std::set<std::string> named;
  for (const std::string& cell : header.cells) {
    const std::string name = column_name(cell);
    if (!name.empty() && !named.insert(name).second) {
      throw InputError(fmt::format("{}: the column {} appears twice; keep one", place(header), quote(cell)));
    }
    columns_.push_back(name);
  }
  for (Row& row : split.rows) {
    if (row.cells == header.cells) {
      continue;
    }
    while (row.cells.size() > columns_.size() && row.cells.back().empty()) {
      row.cells.pop_back();
    }
    if (row.cells.size() > columns_.size()) {
      throw InputError(
          fmt::format("{}: {} cells under a header of {}; put quotes round a cell that holds "
                      "the separator",
                      place(row), row.cells.size(), columns_.size()));
    }
    rows_.push_back(std::move(row));
  }
  decimal_mark_ = evident_decimal_mark(rows_);
}

std::string Table::text(const Row& row, std::string_view column) const {
  for (size_t index = 0; index < row.cells.size(); ++index) {
    if (same_name(columns_[index], column)) {
      return row.cells[index];
    }
  }
  return "";
}

std::optional<double> Table::number(const Row& row, std::string_view column) const {
  const std::string cell = text(row, column);
  if (cell.empty()) {
    return std::nullopt;
  }
  const std::optional<double> with_point = number_with(cell, '.');
  const std::optional<double> with_comma = number_with(cell, ',');
  if (!with_point && !with_comma) {
    throw InputError(fmt::format("{}: {} is {}, which is not a number", place(row), column, quote(cell)));
  }
  if (!with_point || !with_comma) {
    return with_point ? with_point : with_comma;
  }
  if (!decimal_mark_ && cell.find(',') != std::string::npos) {
    throw InputError(fmt::format("{}: {} is {}, which could be {} or {}; write it without the comma",
                                 place(row), column, quote(cell), *with_comma, *with_point));
  }
  return decimal_mark_ == ',' ? with_comma : with_point;
}

std::string Table::place(const Row& row) const {
  return fmt::format("{}, line {}", source_, row.line);
}

std::string csv_line(const std::vector<std::string>& cells) {
  const auto needs_quotes = [](char letter) {
    return letter == ',' || letter == ';' || letter == '"' || letter == '\n' || letter == '\r' ||
           letter == '\t';
  };
  std::string line;
  for (const char* separator = ""; const std::string& cell : cells) {
    const bool formula = cell.starts_with('\t') || cell.starts_with('\r') ||
                         trim(cell).substr(0, 1).find_first_of("=+-@") == 0;
    const std::string_view guard = formula && !parse_number(cell) ? "'" : "";
    line += std::exchange(separator, ",");
    if (std::ranges::any_of(cell, needs_quotes)) {
      line += fmt::format(R"("{}{}")", guard, join(split(cell, '"'), R"("")"));
    } else {
      line.append(guard).append(cell);
    }
  }
  return line += '\n';
}

}  // namespace lockstep
