// The syntax of nccl-tests' output: its tests, each with its ranks and its table of times.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/units.hpp"

namespace lockstep::analysis {

struct NcclTest {
  struct Point {
    int line = 0;
    Bytes bytes;
    Seconds time;
  };

  /// Of the table's header.
  int line = 0;
  /// The program's name without "_perf", such as "all_reduce" or "alltoall".
  std::string program;
  /// Empty if the log lists no ranks.
  std::map<std::string, int> ranks_on_host;
  /// As the driver names it: "NVIDIA H100 80GB HBM3".
  std::string device;
  /// Out of place, without the sizes of 0.
  std::vector<Point> points;
};

/// Old logs do not name their program, which then follows from the columns and the ratio of the two
/// bandwidths, or from the file's name. Throws InputError with the line.
std::vector<NcclTest> parse_nccl_tests(std::string_view text, const std::string& name);

}  // namespace lockstep::analysis
