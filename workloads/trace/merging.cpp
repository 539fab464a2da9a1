#include "workloads/trace/merging.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "common/overloaded.hpp"

namespace lockstep::workloads {
namespace {

/// By how much each kind of index grows.
struct Shift {
  int blocks = 0;
  int communicators = 0;
  int streams = 0;
  int events = 0;
  int loads = 0;
};

void shift(std::optional<int>& index, int by) {
  index = index ? std::optional(*index + by) : std::nullopt;
}

void shift(Operation& operation, const Shift& by) {
  std::visit(Overloaded{[](Mark&) {}, [&](Compute& compute) { shift(compute.load, by.loads); },
                        [&](Call& call) { call.block += by.blocks; },
                        [&](Collective& collective) {
                          collective.communicator += by.communicators;
                          shift(collective.received_load, by.loads);
                          shift(collective.sent_load, by.loads);
                        },
                        [&](auto& send_or_receive) { send_or_receive.communicator += by.communicators; }},
             operation.action);
  operation.stream += operation.stream == main_stream ? 0 : by.streams;
  for (int& event : operation.after) {
    event += by.events;
  }
  shift(operation.signals, by.events);
}

}  // namespace

TracePart append(Trace& trace, Trace more, const std::string& name) {
  const auto count = [](const auto& items) { return static_cast<int>(items.size()); };
  // The main stream is the same for all.
  const Shift by{count(trace.blocks), count(trace.communicators), count(trace.streams) - 1,
                 count(trace.events), count(trace.loads)};
  const TracePart part{trace.ranks(), more.ranks(), by.blocks, count(more.blocks), by.communicators};

  for (const int program : std::set(more.program_of_rank.begin(), more.program_of_rank.end())) {
    more.blocks[program].name = name + ", " + more.blocks[program].name;
  }
  for (const int program : more.program_of_rank) {
    trace.program_of_rank.push_back(program + by.blocks);
  }
  for (Block& block : more.blocks) {
    std::ranges::for_each(block.operations, [&](Operation& operation) { shift(operation, by); });
  }
  for (Communicator& communicator : more.communicators) {
    for (std::vector<int>& group : communicator.groups) {
      std::ranges::for_each(group, [&](int& rank) { rank += part.first_rank; });
    }
  }
  for (Load& load : more.loads) {
    load.of_rank.insert(load.of_rank.begin(), part.first_rank, 1);
  }
  std::ranges::move(more.blocks, std::back_inserter(trace.blocks));
  std::ranges::move(more.communicators, std::back_inserter(trace.communicators));
  std::move(more.streams.begin() + 1, more.streams.end(), std::back_inserter(trace.streams));
  std::ranges::move(more.events, std::back_inserter(trace.events));
  std::ranges::move(more.loads, std::back_inserter(trace.loads));
  for (Load& load : trace.loads) {
    load.of_rank.resize(trace.ranks(), 1);
  }
  return part;
}

}  // namespace lockstep::workloads
