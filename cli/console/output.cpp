#include "cli/console/output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <utility>

#include "common/text.hpp"
#include "common/units.hpp"

namespace lockstep::cli {

namespace {

double wall_clock_s() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Characters, not counting UTF-8's continuation bytes.
size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

constexpr const char* clear_line = "\r\x1b[K";

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw RunError(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
}

void print_json(const Json& value) {
  print(json_text(value));
}

void warn(const Warnings& warnings) {
  for (const std::string& warning : warnings) {
    std::fputs(fmt::format("warning: {}\n", warning).c_str(), stderr);
  }
}

std::string columns(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - width_of(row[column]), ' ');
      const bool right = column < alignment.size() && alignment[column] == 'r';
      line += "  " + (right ? padding + row[column] : row[column] + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), started_s_(wall_clock_s()), stage_started_s_(started_s_) {}

ProgressBar::~ProgressBar() {
  if (drawn_s_ > 0) {
    std::fputs(clear_line, stderr);
  }
}

void ProgressBar::update(double fraction_done) {
  constexpr double quiet_s = 1;
  constexpr double between_frames_s = 0.1;
  constexpr int width = 30;
  const double now = wall_clock_s();
  // A search's estimate of its own length can fall back a little.
  if (2 * fraction_done < std::exchange(done_, fraction_done)) {
    stage_started_s_ = now;
  }
  const double elapsed = now - stage_started_s_;
  if (now - started_s_ < quiet_s || now - drawn_s_ < between_frames_s || isatty(STDERR_FILENO) == 0) {
    return;
  }
  drawn_s_ = now;
  const double done = std::clamp(fraction_done, 0.0, 1.0);
  const std::string bar(static_cast<size_t>(done * width), '#');
  const std::string left =
      done > 0 && elapsed > 0 ? ", about " + pretty(Seconds{elapsed * (1 - done) / done}) + " left" : "";
  std::fputs(fmt::format("{}{} [{:<{}}] {:.0f}%{}", clear_line, label_, bar, width, 100 * done, left).c_str(),
             stderr);
}

}  // namespace lockstep::cli
