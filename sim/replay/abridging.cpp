#include "sim/replay/abridging.hpp"

namespace lockstep::sim {
namespace {

bool can_extend(const Program::Step& earlier, const Program::Step& later) {
  const bool scale_alike =
      earlier.load == later.load || earlier.duration.value == 0 || later.duration.value == 0;
  return earlier.port == Program::none && later.port == Program::none && earlier.signal == Program::none &&
         later.first_wait == later.end_wait && scale_alike;
}

void extend(Program::Step& earlier, const Program::Step& later) {
  earlier.load = later.duration.value > 0 ? later.load : earlier.load;
  earlier.purpose = (later.duration + later.transfers).value > 0 ? later.purpose : earlier.purpose;
  earlier.duration += later.duration;
  earlier.transfers += later.transfers;
  earlier.signal = later.signal;
}

}  // namespace

Abridged abridge(const Program& program, const LoneTimes& times) {
  Abridged abridged;
  for (Program::Step step : program.streams.front().steps) {
    if (const auto known = times.find({step.port, step.exchange}); known != times.end()) {
      abridged.breakdown[step.purpose] += known->second;
      ++abridged.transfers[known->first];
      step.transfers = known->second;
      step.port = Program::none;
    }
    if (!abridged.steps.empty() && can_extend(abridged.steps.back(), step)) {
      extend(abridged.steps.back(), step);
    } else {
      abridged.steps.push_back(step);
    }
  }
  return abridged;
}

}  // namespace lockstep::sim
