#include "sim/replay/meetings.hpp"

#include <algorithm>

namespace lockstep::sim {

Meetings::Meetings(const Channels& channels, const Folding& folding)
    : all(folding.channels.classes()),
      flows(folding.flows().classes()),
      strands(folding.strands().classes()) {
  std::vector<Meeting::Flow> filled(flows.size());
  for (int number = 0; const int channel : folding.strands().first_member) {
    filled[folding.flows().class_of[channel]].strands.push_back({number++});
  }
  for (int number = 0; const int channel : folding.flows().first_member) {
    Meeting& meeting = all[folding.channels.class_of[channel]];
    filled[number].number = number;
    meeting.flows.push_back(std::move(filled[number++]));
    meeting.crosses_sites = std::ranges::any_of(channels.all[channel].patterns, [](const Pattern& pattern) {
      return pattern.wire.long_link.value > 0;
    });
  }
  for (Meeting& meeting : all) {
    for (Meeting::Flow& flow : meeting.flows) {
      flows[flow.number] = {&meeting, &flow};
      for (Strand& strand : flow.strands) {
        strands[strand.number] = &strand;
      }
    }
  }
}

}  // namespace lockstep::sim
