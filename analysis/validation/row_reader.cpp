#include "analysis/validation/row_reader.hpp"

#include <fmt/core.h>

#include <cmath>

#include "common/limits.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

double RowReader::positive(std::string_view column, double most) const {
  const double number = table_.number(row_, column).value_or(0);
  if (number < Range::smallest || number > most) {
    throw InputError(fmt::format("{}: {} is {}; give a number above 0{}", place(), column,
                                 has(column) ? quote(text(column)) : "empty",
                                 number > most ? fmt::format(", up to {:g}", most) : ""));
  }
  return number;
}

int RowReader::whole(std::string_view column) const {
  return static_cast<int>(std::ceil(positive(column, limits::gpus)));
}

size_t RowReader::choice(std::string_view column, const std::vector<std::string>& choices) const {
  return parsed(column, [&](const std::string& cell) { return choose(cell, choices); });
}

}  // namespace lockstep::analysis
