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

double wall_clock_s() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

constexpr const char* erase_line = "\r\x1b[K";

bool writes_lines = false;
const double command_started_s = wall_clock_s();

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

void ProgressBar::begin(std::string label) {
  const std::scoped_lock lock(mutex_);
  label_ = std::move(label);
  first_.reset();
}

void ProgressBar::update(double fraction_done) {
  const std::scoped_lock lock(mutex_);
  const Report report = {std::clamp(fraction_done, 0.0, 1.0), wall_clock_s()};
  // A search's estimate of its own length can fall back a little.
  if (!first_ || 2 * report.done < last_.done) {
    first_ = last_ = report;
  } else if (report.done != last_.done) {
    last_ = report;
  }
}

Progress ProgressBar::progress() {
  return [this](double done) { update(done); };
}

void ProgressBar::watch(sim::ReplayOptions& options) {
  options.progress = progress();
  options.announce = [this](const char* part) { begin(part); };
}

void ProgressBar::paint(const std::stop_token& stop) {
  constexpr double patience_s = 1;
  constexpr double frame_s = 0.2;
  std::condition_variable_any never_notified;
  std::unique_lock lock(mutex_);
  bool is_drawn = false;
  // The patience is with the whole command, so a later bar follows an earlier one closely.
  std::chrono::duration<double> pause(std::max(frame_s, command_started_s + patience_s - wall_clock_s()));
  while (!never_notified.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) {
    pause = std::chrono::duration<double>(writes_lines ? patience_s : frame_s);
    if (!writes_lines) {
      is_drawn = write_unlocked(erase_line + line(wall_clock_s()));
    } else if (!write_unlocked(fmt::format("progress: {}\n", line(wall_clock_s()))) && errno == EPIPE) {
      kill(getpid(), SIGTERM);
    }
  }
  if (is_drawn) {
    write_unlocked(erase_line);
  }
}

double ProgressBar::seconds_left(double now_s) const {
  // The first moments of a part are not typical of it.
  constexpr double shortest_sample_s = 0.5;
  const double sampled_s = last_.at_s - first_->at_s;
  const double gained = last_.done - first_->done;
  return sampled_s >= shortest_sample_s && gained > 0
             ? sampled_s * (1 - last_.done) / gained - (now_s - last_.at_s)
             : 0;
}

std::string ProgressBar::line(double now_s) const {
  constexpr int width = 30;
  const std::string so_far = roughly(std::floor(now_s - command_started_s)) + " so far";
  // A full bar would hide that the work goes on with something that reports nothing.
  if (!first_ || last_.done == 1) {
    return fmt::format("{}, {}", label_, so_far);
  }
  const double left_s = seconds_left(now_s);
  return fmt::format("{} [{:<{}}] {:.0f}%, {}", label_,
                     std::string(static_cast<size_t>(last_.done * width), '#'), width, 100 * last_.done,
                     left_s > 0 ? "about " + roughly(std::ceil(left_s)) + " left" : so_far);
}

}  // namespace lockstep::cli
