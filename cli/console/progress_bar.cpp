#include "cli/console/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <csignal>
#include <utility>

#include "common/units.hpp"

namespace lockstep::cli {

namespace {

constexpr const char* erase_line = "\r\x1b[K";

bool writes_lines = false;
const Seconds command_started = wall_clock();

/// Without the C library's lock, which a forked child would inherit.
bool write_unlocked(const std::string& text) {
  return write(STDERR_FILENO, text.data(), text.size()) > 0;
}

/// No finer than an estimate deserves.
std::string roughly(double seconds) {
  const Seconds time{seconds};
  return time < 2 * minute ? fmt::format("{:.0f} s", seconds)
         : time < 2 * hour ? fmt::format("{:.0f} min", time / minute)
                           : fmt::format("{:.1f} h", time / hour);
}

}  // namespace

void ProgressBar::use_lines() {
  writes_lines = true;
}

ProgressBar::ProgressBar(std::string label) : label_(std::move(label)) {
  if (writes_lines || isatty(STDERR_FILENO) != 0) {
    // Signals are for the thread that works.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    painter_ = std::jthread([this](const std::stop_token& stop) { paint(stop); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
}

void ProgressBar::say(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  std::fputs(fmt::format("{}{}\n", painter_.joinable() && !writes_lines ? erase_line : "", text).c_str(),
             stderr);
}

void ProgressBar::begin(const std::string& label) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(label_, label) != label) {
    pace_ = {};
  }
}

void ProgressBar::update(double fraction_done) {
  const std::scoped_lock lock(mutex_);
  pace_.report(fraction_done, wall_clock());
}

Progress ProgressBar::progress() {
  return [this](double done) { update(done); };
}

void ProgressBar::watch(sim::ReplayOptions& options) {
  options.progress = progress();
  options.announce = [this](const char* part) { begin(part); };
}

void ProgressBar::paint(const std::stop_token& stop) {
  constexpr Seconds patience{1};
  constexpr Seconds frame{0.2};
  std::condition_variable_any never_notified;
  std::unique_lock lock(mutex_);
  const auto goes_on_for = [&](Seconds pause) {
    return !never_notified.wait_for(lock, stop, std::chrono::duration<double>(pause.value),
                                    [&] { return stop.stop_requested(); });
  };
  bool is_drawn = false;
  // The patience is with the whole command, so a later bar follows an earlier one closely.
  for (Seconds pause = std::max(frame, command_started + patience - wall_clock()); goes_on_for(pause);
       pause = writes_lines ? patience : frame) {
    if (!writes_lines) {
      is_drawn = write_unlocked(erase_line + line(wall_clock()));
    } else if (!write_unlocked(fmt::format("progress: {}\n", line(wall_clock()))) && errno == EPIPE) {
      kill(getpid(), SIGTERM);
    }
  }
  if (is_drawn) {
    write_unlocked(erase_line);
  }
}

std::string ProgressBar::line(Seconds now) const {
  constexpr int width = 30;
  const std::string so_far = roughly(std::floor((now - command_started).value)) + " so far";
  const std::optional<double> done = pace_.done();
  // A full bar would hide that the work goes on with something that reports nothing.
  if (!done || *done == 1) {
    return fmt::format("{}, {}", label_, so_far);
  }
  const std::optional<Seconds> left = pace_.time_left(now);
  return fmt::format("{} [{:<{}}] {:.0f}%, {}", label_, std::string(static_cast<size_t>(*done * width), '#'),
                     width, std::floor(100 * *done),
                     left ? "about " + roughly(std::ceil(left->value)) + " left" : so_far);
}

}  // namespace lockstep::cli
