#include "analysis/validation/nccl_tests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "common/errors.hpp"
#include "common/input/log_lines.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

using Words = std::vector<std::string>;

/// Longer names first, since "reduce" and "gather" are parts of others.
constexpr std::array programs = {"all_reduce", "all_gather", "reduce_scatter", "alltoallv",
                                 "alltoall",   "sendrecv",   "broadcast",      "hypercube",
                                 "reduce",     "gather",     "scatter"};

size_t position_of(const Words& words, std::string_view word) {
  return static_cast<size_t>(std::find(words.begin(), words.end(), word) - words.begin());
}

bool has(const Words& words, std::string_view word) {
  return position_of(words, word) < words.size();
}

bool is_count(const std::string& word) {
  return word.find_first_not_of("0123456789") == std::string::npos;
}

/// What a table's row of the largest size shows about the program that printed it.
struct Evidence {
  double bus_over_algorithm = 0;
  bool reduces = false;
  bool rooted = false;
  /// Only all-to-all and sendrecv check their result out of place but not in place.
  bool checked = false;
  bool checked_in_place = false;
};

class Parser {
 public:
  explicit Parser(const std::string& name) : name_(name) {}

  void read(const std::string& line) {
    ++line_;
    Words words = words_of(line);
    if (!words.empty() && words.front().starts_with('#')) {
      read_comment(words, line);
    } else if (has(words, "NCCL")) {
      keep_interrupted_row(words);
    } else if (!header_.empty() && is_row(words)) {
      words.insert(words.begin(), interrupted_.begin(), interrupted_.end());
      interrupted_.clear();
      // A timestamp has any number of words.
      words.resize(has_timestamps_ ? std::min(words.size(), header_.size()) : words.size());
      read_row(words);
    } else if (const auto program = nccl_program_in(line, "_perf"); program && header_.empty()) {
      next_.program = *program;
    }
  }

  std::vector<NcclTest> finish() {
    end_table();
    if (tests_.empty()) {
      refuse(line_, "the log ends without a table of times; give the whole output of a test that ran");
    }
    return tests_;
  }

 private:
  [[noreturn]] void refuse(int line, const std::string& message) const {
    throw InputError(fmt::format("{}, line {}: {}", name_, line, message));
  }

  void read_comment(const Words& words, const std::string& line) {
    const bool is_header = has(words, "size") && has(words, "count") && has(words, "busbw");
    const bool is_rank = has(words, "Rank") && has(words, "on") && has(words, "device");
    if (is_header || is_rank || has(words, "nThread") || has(words, "starting:") || has(words, "Avg")) {
      end_table();
    }
    if (is_header) {
      if (!has(words, "time")) {
        refuse(line_, "the table has no time column; run the test without -C");
      }
      header_.assign(words.begin() + static_cast<std::ptrdiff_t>(position_of(words, "size")), words.end());
      has_timestamps_ = header_.back() == "timestamp";
      header_.resize(header_.size() - (has_timestamps_ ? 1 : 0));
      next_.line = line_;
    } else if (is_rank) {
      read_rank(words);
    } else if (const auto program = nccl_program_in(line, "_perf"); program && !has(words, "concluded:")) {
      next_.program = *program;
    }
  }

  /// "# Rank 0 Pid 25 on node001 device 0 [0x10] A100-SXM4-40GB"
  void read_rank(const Words& words) {
    constexpr size_t words_from_device_to_name = 3;
    const size_t device_name = position_of(words, "device") + words_from_device_to_name;
    if (device_name >= words.size() || position_of(words, "on") + 1 >= words.size()) {
      refuse(line_, "this rank's line is cut short; give the log as the test printed it");
    }
    const auto number_after = [&](const char* label) {
      const size_t at = position_of(words, label) + 1;
      const double number = at < words.size() ? parse_number(words[at]).value_or(-1) : 0;
      if (number < 0 || number >= limits::gpus) {
        refuse(line_,
               fmt::format("{} is not followed by its number; give the log as the test printed it", label));
      }
      return static_cast<int>(number);
    };
    next_.ranks.push_back({number_after("Rank"), number_after("Group"), words[position_of(words, "on") + 1],
                           number_after("device")});
    ++next_.ranks_on_host[next_.ranks.back().host];
    next_.device = join({words.begin() + static_cast<std::ptrdiff_t>(device_name), words.end()}, " ");
  }

  bool is_row(const Words& words) const {
    if (words.empty()) {
      return false;
    }
    if (!interrupted_.empty()) {
      return parse_number(words.front()).has_value();
    }
    // Words that begin with a count and go on in prose, such as mpirun's "7 more processes", are no row.
    const auto starts_with_digit = [](const std::string& word) { return is_count(word.substr(0, 1)); };
    return is_count(words.front()) ? words.size() == 1 || starts_with_digit(words[1])
                                   : words.size() == header_.size() && parse_number(words[1]);
  }

  /// A row's first cells are printed before the run, so NCCL's own messages may cut it in two.
  void keep_interrupted_row(const Words& words) {
    const size_t host = position_of(words, "NCCL") - 2;
    if (!header_.empty() && host >= 2 && host < words.size() && is_count(words[0]) && is_count(words[1])) {
      interrupted_.assign(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(host));
    }
  }

  /// Old versions leave cells before the time blank, so the time is found from the right.
  void read_row(const Words& words) {
    constexpr size_t cells_before_time = 3;
    constexpr size_t cells_a_placement = 4;
    const size_t from_time = header_.size() - position_of(header_, "time");
    const size_t time = words.size() - from_time;
    const bool complete = from_time >= cells_a_placement && words.size() >= cells_before_time + from_time;
    const auto number = [&](size_t cell) { return complete ? parse_number(words[cell]).value_or(-1) : -1; };
    const Bytes bytes{number(0)};
    const Seconds taken = number(time) * microsecond;
    const double algorithm_gbs = number(time + 1);
    if (bytes.value < 0 || taken.value <= 0 || algorithm_gbs < 0 || number(time + 2) < 0) {
      refuse(line_, fmt::format("{} is not a row of {}; correct or delete the line", quote(join(words, " ")),
                                join(header_, " ")));
    }
    at_place(fmt::format("{}, line {}", name_, line_), [&] {
      next_.add_row({line_, bytes, taken}, {algorithm_gbs, number(time + 2)}, number(1), words[2]);
    });
    if (algorithm_gbs > best_gbs_) {
      best_gbs_ = algorithm_gbs;
      const auto reduction = {"sum", "prod", "min", "max", "avg"};
      evidence_ = {number(time + 2) / algorithm_gbs,
                   std::any_of(reduction.begin(), reduction.end(), [&](auto op) { return has(words, op); }),
                   is_count(words[time - 1]), words[time + 3] != "N/A",
                   time + 7 < words.size() && words[time + 7] != "N/A"};
    }
  }

  /// Bus bandwidth is 2(n-1)/n of the algorithm's for all-reduce, (n-1)/n for the other collectives without
  /// a root, and equal to it for the rest.
  std::optional<std::string> evident_program() const {
    constexpr double below_one = 0.9995;
    const bool less = evidence_.bus_over_algorithm < below_one;
    if (best_gbs_ == 0) {
      return std::nullopt;
    }
    if (evidence_.rooted) {
      return evidence_.reduces ? "reduce" : less ? "gather" : "broadcast";
    }
    if (!less && (!evidence_.reduces || (evidence_.checked && !evidence_.checked_in_place))) {
      return "sendrecv";
    }
    if (evidence_.reduces) {
      return less ? "reduce_scatter" : "all_reduce";
    }
    if (evidence_.checked) {
      return evidence_.checked_in_place ? "all_gather" : "alltoall";
    }
    return has(header_, "redop") ? std::nullopt : std::optional<std::string>("all_gather");
  }

  void end_table() {
    if (header_.empty()) {
      return;
    }
    if (next_.points.empty()) {
      refuse(next_.line, "this table has no rows; give the output of a test that ran, or delete it");
    }
    if (next_.program.empty()) {
      const std::string file = name_.substr(name_.rfind('/') + 1);
      next_.program = evident_program().value_or(nccl_program_in(file, "").value_or(""));
    }
    if (next_.program.empty()) {
      refuse(next_.line,
             "nothing shows which test printed this table; put a line such as "
             "\"# Collective test starting: all_gather_perf\" above it");
    }
    tests_.push_back(std::move(next_));
    next_ = {};
    header_.clear();
    interrupted_.clear();
    best_gbs_ = 0;
  }

  const std::string& name_;
  int line_ = 0;
  std::vector<NcclTest> tests_;
  NcclTest next_;
  /// Empty outside a table.
  Words header_;
  bool has_timestamps_ = false;
  Words interrupted_;
  double best_gbs_ = 0;
  Evidence evidence_;
};

}  // namespace

std::optional<std::string> nccl_program_in(std::string_view text, std::string_view suffix) {
  const auto letters = [](std::string_view spelled) {
    std::string kept = lower_case(spelled);
    std::erase_if(kept, [](char letter) { return letter == '_' || letter == '-'; });
    return kept;
  };
  for (const std::string program : programs) {
    if (letters(text).find(letters(program + std::string(suffix))) != std::string::npos) {
      return program;
    }
  }
  return std::nullopt;
}

void NcclTest::add_row(Point point, Witness told, double count, std::string_view type) {
  // Bandwidths are printed to 0.01 GB/s, and times to three figures or more.
  if (std::abs(point.bytes / point.time / gigabyte_per_second - told.algorithm_gbs) >
      0.011 + 0.02 * told.algorithm_gbs) {
    throw InputError(fmt::format("{} in {} is not {} GB/s; correct or delete the line", pretty(point.bytes),
                                 pretty(point.time), told.algorithm_gbs));
  }
  const std::map<std::string_view, double> sizes = {
      {"int8", 1},  {"uint8", 1}, {"f8e4m3", 1}, {"f8e5m2", 1}, {"half", 2},  {"bfloat16", 2},
      {"float", 4}, {"int32", 4}, {"uint32", 4}, {"double", 8}, {"int64", 8}, {"uint64", 8}};
  told.pieces = sizes.contains(type) && count > 0 ? point.bytes.value / count / sizes.at(type) : 0;
  witness = told.algorithm_gbs > witness.algorithm_gbs ? told : witness;
  if (point.bytes.value > 0) {
    points.push_back(point);
  }
}

std::vector<NcclTest> parse_nccl_tests(std::string_view text, const std::string& name) {
  Parser parser(name);
  const Words lines = log_lines(text);
  // Whatever else stands before the table's header, such as a host or a date, stands before every line.
  const auto header = std::ranges::find_if(
      lines, [](const std::string& line) { return line.find(" busbw ") != std::string::npos; });
  const Words heading = header == lines.end() ? Words{} : words_of(*header);
  const size_t tags = has(heading, "#") ? position_of(heading, "#") : 0;
  for (const std::string& line : lines) {
    const Words words = words_of(line);
    parser.read(
        join({words.begin() + static_cast<std::ptrdiff_t>(std::min(tags, words.size())), words.end()}, " "));
  }
  return parser.finish();
}

}  // namespace lockstep::analysis
