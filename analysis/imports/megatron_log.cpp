// Megatron's log: the block of arguments that rank 0 prints, and a line for every few iterations.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/imports/megatron.hpp"
#include "common/input/log_lines.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

constexpr std::string_view block_start = "------ arguments ------";
constexpr std::string_view block_end = "------ end of arguments ------";

bool mentions(std::string_view line, std::string_view words) {
  return line.find(words) != std::string_view::npos;
}

/// The number after a label, as in "global batch size:  1024 |".
std::optional<double> number_after(std::string_view line, std::string_view label) {
  const size_t start = line.find(label);
  const std::string_view rest =
      start == std::string_view::npos ? "" : trim(line.substr(start + label.size()));
  return parse_number(rest.substr(0, rest.find_first_of(" |)")));
}

/// Reads "  hidden_size ..... 8192". A long name has no dots, but two spaces.
void add_argument(std::string_view line, const std::string& place, FrameworkSettings& settings) {
  const size_t dots = line.find(" .");
  const size_t gap = dots != std::string_view::npos ? dots : line.rfind("  ");
  const std::vector<std::string> before = words_of(line.substr(0, gap));
  if (gap == std::string_view::npos || before.empty()) {
    return;
  }
  const std::string_view value = trim(line.substr(std::min(line.find(' ', gap + 1), line.size())));
  settings.put(before.back(),
               {value == "None" || value.empty() ? Json() : Json(value), place + ": " + before.back()});
}

}  // namespace

bool is_megatron_log(std::string_view text) {
  return mentions(text, block_start) || mentions(text, "elapsed time per iteration (ms):");
}

std::vector<Seconds> read_megatron_log(std::string_view text, const std::string& path, Draft& draft) {
  const std::vector<std::string> lines = log_lines(text);
  const auto with = [](std::string_view words) {
    return [=](const std::string& line) { return mentions(line, words); };
  };
  const auto start = std::find_if(lines.rbegin(), lines.rend(), with(block_start)).base();
  const auto end = std::find_if(start, lines.end(), with(block_end));
  if (start == lines.begin() || end == lines.end()) {
    throw InputError(fmt::format(
        "{}: the log lacks {} block of arguments; give the whole output of rank 0, from its start", path,
        start == lines.begin() ? "Megatron's" : "the end of its last"));
  }
  if (std::any_of(lines.begin(), start - 1, with(block_start))) {
    draft.warnings.push_back(fmt::format("{} holds several launches, and only the last is read, from line {}",
                                         path, start - lines.begin()));
  }
  const auto place_of = [&](auto line) { return fmt::format("{}, line {}", path, line - lines.begin() + 1); };
  FrameworkSettings settings(path);
  for (auto line = start; line != end; ++line) {
    add_argument(*line, place_of(line), settings);
  }
  if (const auto line = std::find_if(end, lines.end(), with("padded vocab (size:")); line != lines.end()) {
    settings.put("vocab_size",
                 {number_after(*line, "(size:").value_or(0), place_of(line) + ": the vocabulary"});
  }
  // In a block that was cut, an absent setting would pass for one at its default.
  for (const char* always : {"global_batch_size", "hidden_size", "micro_batch_size",
                             "pipeline_model_parallel_size", "tensor_model_parallel_size", "world_size"}) {
    if (!settings.has(always)) {
      throw InputError(
          fmt::format("{}: the block of arguments lacks {}; give it whole", place_of(start - 1), always));
    }
  }
  draft.state("cluster.gpus", settings.integer("world_size"));
  read_megatron(settings, draft);

  std::vector<Seconds> times;
  bool is_first = true;
  for (auto line = end; line != lines.end(); ++line) {
    const std::optional<double> milliseconds = number_after(*line, "elapsed time per iteration (ms):");
    // A log that is still being written may end in the middle of a number.
    const bool is_whole = milliseconds > 0 && mentions(line->substr(line->find("(ms):")), "|");
    const double batch = settings.number("global_batch_size", 0);
    if (is_whole && !std::exchange(is_first, false) &&
        number_after(*line, "global batch size:").value_or(batch) == batch) {
      times.push_back(Seconds{*milliseconds / 1000});
    }
  }
  return times;
}

}  // namespace lockstep::analysis
