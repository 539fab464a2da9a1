#include "common/input/log_lines.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace lockstep {

namespace {

std::string as_printed(std::string_view line) {
  constexpr std::string_view colour = "\x1b[";
  constexpr std::string_view no_break_space = "\u00a0";
  std::string plain;
  while (!line.empty()) {
    if (line.starts_with(colour)) {
      line.remove_prefix(std::min(line.find_first_not_of("0123456789;", colour.size()), line.size() - 1) + 1);
    } else {
      plain += line.starts_with(no_break_space) ? ' ' : line.front();
      line.remove_prefix(line.starts_with(no_break_space) ? no_break_space.size() : 1);
    }
  }
  return plain;
}

/// How much of the line is one tag.
size_t tag_length(std::string_view line) {
  const size_t start = std::min(line.find_first_not_of(' '), line.size());
  const bool is_bracketed = line.substr(start).starts_with('[');
  size_t end = is_bracketed ? line.find(']') : line.find_first_not_of("0123456789", start);
  if (end == std::string_view::npos || end == start) {
    return 0;
  }
  end += is_bracketed ? 1 : 0;
  for (const std::string_view close : {"<stdout>:", "<stderr>:", ":"}) {
    if (line.substr(end).starts_with(close)) {
      return end + close.size();
    }
  }
  return is_bracketed ? end : 0;
}

}  // namespace

std::vector<std::string> log_lines(std::string_view text) {
  std::vector<std::string> lines = split(text.substr(0, text.find_last_not_of('\n') + 1), '\n');
  for (std::string& line : lines) {
    const std::string printed = as_printed(line);
    std::string_view rest = printed;
    while (const size_t length = tag_length(rest)) {
      rest.remove_prefix(length);
    }
    line = rest;
  }
  return lines;
}

}  // namespace lockstep
