// The cells of one row of a measured table, with errors that name the row and the column.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/input/keys.hpp"
#include "common/input/table.hpp"

namespace lockstep::analysis {

class RowReader {
 public:
  RowReader(const Table& table, const Table::Row& row) : table_(table), row_(row) {}

  std::string place() const { return table_.place(row_); }
  std::string text(std::string_view column) const { return table_.text(row_, column); }
  bool has(std::string_view column) const { return !text(column).empty(); }

  double positive(std::string_view column, double most = Range::largest) const;
  /// Above 0, and rounded up.
  int whole(std::string_view column) const;
  size_t choice(std::string_view column, const std::vector<std::string>& choices) const;

  template <Named Enum>
  Enum named(std::string_view column) const {
    return static_cast<Enum>(choice(column, all_names<Enum>()));
  }

  template <class Parse>
  std::invoke_result_t<Parse, std::string> parsed(std::string_view column, Parse parse) const {
    try {
      return parse(text(column));
    } catch (const InputError& error) {
      throw InputError(place() + ": " + std::string(column) + ": " + error.what());
    }
  }

 private:
  const Table& table_;
  const Table::Row& row_;
};

}  // namespace lockstep::analysis
