#include <fmt/format.h>

#include "common/errors.hpp"
#include "common/input/dates.hpp"
#include "common/input/table.hpp"
#include "common/text.hpp"
#include "sim/fault_logs/fault_formats.hpp"

namespace lockstep::sim {
namespace {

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
    const std::optional<double> slowdown = table.number(row, "slowdown");
    try {
      set_effect(record, table.text(row, "effect"), slowdown);
    } catch (const InputError& error) {
      throw InputError(table.place(row) + ": " + error.what());
    }
    records.push_back(std::move(record));
  }
  if (unit && !records.empty() && !times.met_bare_number()) {
    throw InputError(source + ": its times have their own units. Remove failures.trace_time_unit");
  }
  return records;
}

}  // namespace lockstep::sim
