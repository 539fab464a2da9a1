// The syntax of nccl-tests' output: its tests, each with its ranks and its table of times.
#pragma once

#include <map>
#include <optional>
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

  struct Rank {
    int number = 0;
    /// Under NCCL_TESTS_SPLIT, each group runs the collective apart, and all run at once.
    int group = 0;
    std::string host;
    int device = 0;
  };

  /// What the row with the highest bandwidth tells of the number of ranks in a group.
  struct Witness {
    double algorithm_gbs = 0;
    double bus_gbs = 0;
    /// The size over that of `count` elements, or 0.
    double pieces = 0;
  };

  /// As they are listed. A published log often has only a few.
  std::vector<Rank> ranks;
  Witness witness;

  /// Throws an InputError, without a place, if the bandwidth does not follow from the size and the time.
  void add_row(Point point, Witness told, double count, std::string_view type);
};

/// The "all_reduce" in a text that has "all_reduce" and then `suffix`, however it is spelled.
std::optional<std::string> nccl_program_in(std::string_view text, std::string_view suffix);

/// What the tests write with -J. Throws InputError.
NcclTest parse_nccl_json(std::string_view text, const std::string& name);

/// Old logs do not name their program, which then follows from the columns and the ratio of the two
/// bandwidths, or from the file's name. Throws InputError with the line.
std::vector<NcclTest> parse_nccl_tests(std::string_view text, const std::string& name);

}  // namespace lockstep::analysis
