// What a fault does to the job that it strikes.
#pragma once

#include <array>

namespace lockstep::sim {

enum class Effect {
  Stop,
  /// The component runs slowly for a while.
  Slow,
  /// The job pauses for a while, and loses nothing.
  Stall,
  /// The job goes on with a spoilt state, until that is noticed.
  Corrupt,
};
constexpr auto names(Effect) {
  return std::array{"stop", "slow", "stall", "corrupt"};
}

constexpr double most_slowdown = 1e6;

}  // namespace lockstep::sim
