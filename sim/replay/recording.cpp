#include "sim/replay/recording.hpp"

namespace lockstep::sim {

void add_spans(const ReplaySetup& setup, int rank, const Program::Stream& stream,
               const std::vector<StepTimes>& times, std::vector<Span>& spans) {
  int current = Program::none;
  Seconds clock;
  for (const Program::Piece& piece : stream.pieces) {
    const Program::Step& step = stream.steps[piece.step];
    const StepTimes& at = times[piece.step];
    if (step.port != Program::none) {
      spans.push_back({rank, piece.operation, piece.call, at.ready, at.start, at.end});
      continue;
    }
    const Seconds start = piece.step == current ? clock : at.start;
    clock = start + piece.duration * setup.scale(rank, step.load);
    current = piece.step;
    spans.push_back({rank, piece.operation, piece.call, start, start, clock});
  }
}

}  // namespace lockstep::sim
