// The program's two streams: results on standard output, everything else on standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/console/progress_bar.hpp"
#include "common/errors.hpp"
#include "common/input/json.hpp"

namespace lockstep::cli {

/// Throws RunError if standard output is closed or full.
void print(std::string_view text);
void print_json(const Json& value);
void warn(const Warnings& warnings);

/// Rows of cells in aligned columns, indented by two spaces. `alignment` has 'l' or 'r' for each column.
std::string columns(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

}  // namespace lockstep::cli
