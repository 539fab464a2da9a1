// The program's two streams: results on standard output, everything else on standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/errors.hpp"
#include "common/input/json.hpp"

namespace lockstep::cli {

/// Throws RunError if standard output is closed or full.
void print(std::string_view text);
void print_json(const Json& value);
void warn(const Warnings& warnings);

/// Rows of cells in aligned columns, indented by two spaces. `alignment` has 'l' or 'r' for each column.
std::string columns(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

/// A bar with an estimate of the time left, on standard error. It appears only on a terminal, and only
/// once the work has proved slow.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ~ProgressBar();

  /// A fraction far below the last begins a new stage of the work, with an estimate of its own.
  void update(double fraction_done);

 private:
  std::string label_;
  double started_s_;
  double stage_started_s_;
  double done_ = 0;
  double drawn_s_ = 0;
};

}  // namespace lockstep::cli
