// A bar with an estimate of the time left, on standard error. It appears only on a terminal, and only once
// the command has proved slow. Where the work reports nothing for a while, it shows the time so far.
#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "common/pace.hpp"
#include "sim/replay/replay.hpp"

namespace lockstep::cli {

class ProgressBar {
 public:
  explicit ProgressBar(std::string label);

  /// From now on every bar is written as lines that begin with "progress: ", on a terminal or not. If their
  /// reader goes away, the program stops as it does on SIGTERM.
  static void use_lines();

  /// Begins a new part of the work, with an estimate of its own, unless that part is under way.
  void begin(const std::string& label);
  /// A fraction far below the last also starts the estimate again.
  void update(double fraction_done);
  /// It calls `update`.
  Progress progress();
  /// Makes a simulation with these options report here.
  void watch(sim::ReplayOptions& options);
  /// Writes a line above the bar, or alone if there is none.
  void say(const std::string& text);

 private:
  void paint(const std::stop_token& stop);
  std::string line(Seconds now) const;

  std::string label_;
  std::mutex mutex_;
  /// Of the present part.
  Pace pace_;
  /// Last, so that it ends before the others do. Children that the work forks never touch the bar.
  std::jthread painter_;
};

}  // namespace lockstep::cli
