// The classes of channels, each gathering its ranks for the next transfer and then carrying it out.
//
// In an exact replay, a class has one strand and one flow. gangs.hpp explains when it has more.
#pragma once

#include <boost/container/small_vector.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "sim/replay/carrier.hpp"
#include "sim/replay/folding.hpp"

namespace lockstep::sim {

struct Strand {
  /// Among Folding::strands.
  int number = 0;
  /// When the last of its ranks so far was ready.
  Seconds start;
  Seconds end;
};

struct Meeting {
  struct Flow {
    /// Among Folding::flows.
    int number = 0;
    Seconds start;
    boost::container::small_vector<Strand, 1> strands;
  };

  /// These count and list lanes.
  int expected = 0;
  int arrived = 0;
  int first_waiting = -1;
  int flows_left = 0;
  bool crosses_sites = false;
  boost::container::small_vector<Flow, 1> flows;

  /// Once all have arrived. A flow starts at the mean of its strands' times. Returns whether the strands
  /// already have their ends.
  bool start(Carrier& carrier, int exchange) {
    flows_left = static_cast<int>(flows.size());
    for (Flow& flow : flows) {
      flow.start = {};
      for (const Strand& strand : flow.strands) {
        flow.start += strand.start;
      }
      flow.start = flow.start / static_cast<double>(flow.strands.size());
      if (const std::optional<Seconds> time = carrier.transfer(flow.number, exchange, flow.start)) {
        end(flow, *time);
      }
    }
    return flows_left == 0;
  }

  /// Each strand takes as long as its flow has. Returns whether it was the last flow.
  bool end(Flow& flow, Seconds time) {
    for (Strand& strand : flow.strands) {
      strand.end = time - (flow.start - strand.start);
    }
    return --flows_left == 0;
  }

  /// Makes ready for the next transfer.
  void adjourn() {
    arrived = 0;
    first_waiting = -1;
    for (Flow& flow : flows) {
      for (Strand& strand : flow.strands) {
        strand.start = {};
      }
    }
  }
};

/// Its parts point at each other.
struct Meetings {
  Meetings(const Channels& channels, const Folding& folding);
  Meetings(const Meetings&) = delete;
  Meetings& operator=(const Meetings&) = delete;

  /// By class of channels.
  std::vector<Meeting> all;
  /// These two are indexed as Folding::flows, and Folding::strands.
  std::vector<std::pair<Meeting*, Meeting::Flow*>> flows;
  std::vector<Strand*> strands;
};

}  // namespace lockstep::sim
