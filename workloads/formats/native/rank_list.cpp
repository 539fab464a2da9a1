#include "workloads/formats/native/rank_list.hpp"

#include <fmt/format.h>

#include <charconv>
#include <optional>

#include "common/errors.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace lockstep::workloads {
namespace {

[[noreturn]] void refuse_size() {
  throw InputError(
      fmt::format("the list of ranks goes past the limit of {} GPUs", with_commas(limits::gpus)));
}

int parse_rank(std::string_view text) {
  text = trim(text);
  unsigned rank = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, rank);
  if (error == std::errc::invalid_argument || stop != end) {
    throw InputError(fmt::format(
        R"({} is not a rank; write a list like "0-7,16", or "0-56:8" for every eighth)", quote(text)));
  }
  if (error != std::errc{} || rank >= limits::gpus) {
    refuse_size();
  }
  return static_cast<int>(rank);
}

void append_range(std::string_view text, std::vector<int>& ranks) {
  const size_t dash = text.find('-');
  const int first = parse_rank(dash == 0 ? text : text.substr(0, dash));
  int last = first;
  int step = 1;
  if (dash != std::string_view::npos) {
    const std::string_view rest = text.substr(dash + 1);
    const size_t colon = rest.find(':');
    last = parse_rank(rest.substr(0, colon));
    step = colon == std::string_view::npos ? 1 : parse_rank(rest.substr(colon + 1));
  }
  if (last < first || step == 0) {
    throw InputError(fmt::format("the range {} must count upwards", quote(text)));
  }
  if (ranks.size() + (last - first) / step >= limits::gpus) {
    refuse_size();
  }
  for (int rank = first; rank <= last; rank += step) {
    ranks.push_back(rank);
  }
}

std::vector<int> shifted_by_each(const std::vector<int>& ranks, const std::vector<int>& offsets) {
  if (ranks.size() * offsets.size() > limits::gpus) {
    refuse_size();
  }
  std::vector<int> all;
  for (const int offset : offsets) {
    for (const int rank : ranks) {
      if (rank + offset >= limits::gpus) {
        refuse_size();
      }
      all.push_back(rank + offset);
    }
  }
  return all;
}

/// How many ranks from `start` on rise by equal steps.
size_t range_length(const std::vector<int>& ranks, size_t start) {
  size_t end = start + 1;
  while (end < ranks.size() && ranks[end] > ranks[end - 1] &&
         ranks[end] - ranks[end - 1] == ranks[start + 1] - ranks[start]) {
    ++end;
  }
  return end - start;
}

std::string range_text(const std::vector<int>& ranks, size_t start, size_t length) {
  const int first = ranks[start];
  if (length == 1) {
    return std::to_string(first);
  }
  const int last = ranks[start + length - 1];
  const int step = ranks[start + 1] - first;
  if (step == 1) {
    return fmt::format("{}-{}", first, last);
  }
  return length == 2 ? fmt::format("{},{}", first, last) : fmt::format("{}-{}:{}", first, last, step);
}

/// The shift of each run of `period` ranks from the first run, if they are all shifted copies of it.
std::optional<std::vector<int>> offsets_of_copies(const std::vector<int>& ranks, size_t period) {
  if (period == 1 || period == ranks.size() || ranks.size() % period != 0) {
    return std::nullopt;
  }
  std::vector<int> offsets;
  for (size_t index = 0; index < ranks.size(); ++index) {
    const int offset = ranks[index] - ranks[index % period];
    if (index % period == 0) {
      offsets.push_back(offset);
    }
    if (offset < 0 || offset != offsets.back()) {
      return std::nullopt;
    }
  }
  return offsets;
}

}  // namespace

std::vector<int> parse_rank_list(std::string_view text) {
  const std::vector<std::string> terms = split(text, '+');
  if (terms.empty() || terms.size() > limits::nesting) {
    throw InputError(fmt::format(R"({} is not a list of ranks like "0-7,16")", quote(text)));
  }
  std::vector<int> ranks = {0};
  for (const std::string& term : terms) {
    std::vector<int> offsets;
    for (const std::string& range : split(term, ',')) {
      append_range(trim(range), offsets);
    }
    ranks = shifted_by_each(ranks, offsets);
  }
  return ranks;
}

std::string rank_list_text(const std::vector<int>& ranks) {
  const size_t period = range_length(ranks, 0);
  if (const auto offsets = offsets_of_copies(ranks, period)) {
    return range_text(ranks, 0, period) + " + " + rank_list_text(*offsets);
  }
  std::vector<std::string> ranges;
  for (size_t start = 0; start < ranks.size();) {
    const size_t length = range_length(ranks, start);
    ranges.push_back(range_text(ranks, start, length));
    start += length;
  }
  return join(ranges, ",");
}

}  // namespace lockstep::workloads
