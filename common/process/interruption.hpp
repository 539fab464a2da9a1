// Ctrl-C as an exception, for work that has processes or jobs to end before the program does.
#pragma once

#include <array>
#include <csignal>

#include "common/errors.hpp"

namespace lockstep {

class Interrupted : public RunError {
 public:
  using RunError::RunError;
};

/// While it lives, SIGINT and SIGTERM only wake a sleeping system call and make `check` throw.
class InterruptionWatch {
 public:
  InterruptionWatch();
  ~InterruptionWatch();
  InterruptionWatch(const InterruptionWatch&) = delete;
  InterruptionWatch& operator=(const InterruptionWatch&) = delete;

  /// Throws Interrupted if a signal has come.
  void check() const;

 private:
  std::array<struct sigaction, 2> previous_{};
};

}  // namespace lockstep
