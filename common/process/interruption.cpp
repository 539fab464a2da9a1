#include "common/process/interruption.hpp"

namespace lockstep {
namespace {

constexpr std::array watched_signals = {SIGINT, SIGTERM};

volatile std::sig_atomic_t interrupted = 0;

void note_interruption(int /*signal*/) {
  interrupted = 1;
}

}  // namespace

InterruptionWatch::InterruptionWatch() {
  interrupted = 0;
  struct sigaction action {};
  action.sa_handler = note_interruption;
  action.sa_flags = SA_RESTART;
  for (size_t index = 0; index < watched_signals.size(); ++index) {
    sigaction(watched_signals[index], &action, &previous_[index]);
  }
}

InterruptionWatch::~InterruptionWatch() {
  for (size_t index = 0; index < watched_signals.size(); ++index) {
    sigaction(watched_signals[index], &previous_[index], nullptr);
  }
}

void InterruptionWatch::check() const {
  if (interrupted != 0) {
    throw Interrupted("interrupted");
  }
}

}  // namespace lockstep
