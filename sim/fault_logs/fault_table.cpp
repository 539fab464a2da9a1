#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "common/errors.hpp"
#include "common/input/table.hpp"
#include "common/text.hpp"
#include "sim/fault_logs/fault_formats.hpp"

namespace lockstep::sim {
namespace {

/// In any order of year, month and day, so that one in another order is told how to be written.
bool looks_like_date(std::string_view text) {
  const size_t first_mark = text.find_first_not_of("0123456789");
  return text.find_first_of("/:") != std::string_view::npos ||
         (first_mark > 0 && first_mark < text.size() && std::ranges::count(text, '-') >= 2);
}

/// "12:30" or "12:30:15.5".
std::optional<Seconds> parse_clock(std::string_view text) {
  const std::vector<std::string> parts = split(text, ':');
  if (parts.size() < 2 || parts.size() > 3) {
    return std::nullopt;
  }
  Seconds time;
  Seconds unit = hour;
  for (const std::string& part : parts) {
    const std::optional<double> count = parse_number(part);
    if (!count || *count < 0 || *count >= (unit == hour ? 24 : 61)) {
      return std::nullopt;
    }
    time += unit * *count;
    unit = unit / 60;
  }
  return time;
}

/// "12:30:15", with "Z" or an offset such as "+02:00" or nothing after it, as a time of the UTC day.
std::optional<Seconds> parse_zoned_clock(std::string_view text) {
  const size_t zone = text.find_first_of("Z+-");
  const std::optional<Seconds> local = parse_clock(trim(text.substr(0, zone)));
  if (!local || zone == std::string_view::npos || text.substr(zone) == "Z") {
    return local;
  }
  const std::optional<Seconds> offset = parse_clock(text.substr(zone + 1));
  if (!offset || text[zone] == 'Z') {
    return std::nullopt;
  }
  return text[zone] == '+' ? *local - *offset : *local + *offset;
}

/// An ISO 8601 date, perhaps with slashes or a time, as Unix time.
Seconds parse_date(const std::string& text) {
  int year = 0;
  unsigned month = 0;
  unsigned day_of_month = 0;
  int length = 0;
  if (std::sscanf(text.c_str(), "%4d%*1[-/]%2u%*1[-/]%2u%n", &year, &month, &day_of_month, &length) == 3 &&
      year >= 1000) {
    const auto date = std::chrono::year(year) / std::chrono::month(month) / std::chrono::day(day_of_month);
    const std::string_view rest = std::string_view(text).substr(length);
    const bool has_clock = rest.starts_with('T') || rest.starts_with(' ');
    const std::optional<Seconds> clock = has_clock ? parse_zoned_clock(rest.substr(1)) : Seconds{};
    if (date.ok() && clock && (has_clock || rest.empty())) {
      return day * static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) + *clock;
    }
  }
  throw InputError(quote(text) + " is no date. Write it with the year first, as in 2024-05-01 12:30:00");
}

class TimeReader {
 public:
  TimeReader(const Table& table, std::optional<Seconds> unit) : table_(table), unit_(unit) {}

  Seconds read(const Table::Row& row, const char* column) {
    const std::string text = table_.text(row, column);
    const bool bare =
        text.find_first_not_of("0123456789+-.,eE") == std::string::npos && !looks_like_date(text);
    const std::optional<double> number = bare ? table_.number(row, column) : std::nullopt;
    try {
      return checked(text, number);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}: {}", table_.place(row), column, error.what()));
    }
  }

  bool met_bare_number() const { return met_bare_number_; }

 private:
  Seconds checked(const std::string& text, std::optional<double> number) {
    if (text.empty()) {
      throw InputError("is empty. Give a time; for a node that is still down, the log's last");
    }
    if (number && !unit_) {
      throw InputError(
          quote(text) +
          " has no unit. Write it as in \"90s\" or \"1.5d\", or say what the log's numbers mean, as in "
          "--set failures.trace_time_unit=1s");
    }
    const bool date = looks_like_date(text);
    if (dates_.value_or(date) != date) {
      throw InputError(quote(text) + " is not like the times before it. Use dates throughout, or nowhere");
    }
    dates_ = date;
    met_bare_number_ |= number.has_value();
    const Seconds time = number ? *unit_ * *number : date ? parse_date(text) : parse_seconds(text);
    if (time < Seconds{} || time > latest_log_time) {
      throw InputError(quote(text) + " is negative, or thousands of years away. Check it and its unit");
    }
    return time;
  }

  const Table& table_;
  std::optional<Seconds> unit_;
  std::optional<bool> dates_;
  bool met_bare_number_ = false;
};

}  // namespace

std::vector<FaultRecord> read_fault_table(std::string_view text, const std::string& source,
                                          std::optional<Seconds> unit) {
  const Table table(text, source, {"node", "start", "end"});
  TimeReader times(table, unit);
  std::vector<FaultRecord> records;
  for (const Table::Row& row : table.rows()) {
    FaultRecord record{table.text(row, "node"), table.text(row, "cause"), times.read(row, "start"),
                       times.read(row, "end")};
    if (record.node.empty()) {
      throw InputError(table.place(row) + ": node is empty. Name the node that failed");
    }
    if (record.end < record.start) {
      throw InputError(fmt::format("{}: end {} is before start {}. Correct one of them", table.place(row),
                                   quote(table.text(row, "end")), quote(table.text(row, "start"))));
    }
    records.push_back(std::move(record));
  }
  if (unit && !records.empty() && !times.met_bare_number()) {
    throw InputError(source + ": its times have their own units. Remove failures.trace_time_unit");
  }
  return records;
}

}  // namespace lockstep::sim
