#include "sim/replay/deadlocks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/names.hpp"
#include "common/text.hpp"

namespace lockstep::sim {

namespace {

constexpr size_t most_listed = 8;

Port port_of(const ReplaySetup& setup, Arrival arrival) {
  return setup.exchanges.of_rank(arrival.rank).ports[arrival.step->port];
}

/// Such as `"gradients" (all_reduce of 1GB on "dp")`.
std::string operation_text(const ReplaySetup& setup, Arrival arrival) {
  const Exchange& exchange = setup.exchanges.all[arrival.step->exchange];
  const workloads::Communicator& communicator = setup.trace.communicators[exchange.communicator];
  const std::string kind =
      !communicator.pairs ? name_of(exchange.kind) : (port_of(setup, arrival).receives ? "receive" : "send");
  return fmt::format("{} ({} of {} on {})", quote(arrival.step->operation->name), kind, exact(exchange.bytes),
                     quote(communicator.name));
}

std::string absent_peers(const ReplaySetup& setup, const Folding& folding, Arrival arrival,
                         const std::vector<Arrival>& waiting) {
  const Channel& channel = setup.channels.all[setup.channels.of_rank(arrival.rank)[arrival.step->port]];
  const bool pair = setup.trace.communicators[channel.communicator].pairs;
  std::vector<bool> present(folding.ranks.classes());
  for (const Arrival& other : waiting) {
    if (!pair && port_of(setup, other) == port_of(setup, arrival)) {
      present[folding.ranks.class_of[other.rank]] = true;
    }
  }
  std::vector<std::string> absent;
  for (const int rank : channel.ranks) {
    if (rank != arrival.rank && !present[folding.ranks.class_of[rank]] && absent.size() <= most_listed) {
      absent.push_back(absent.size() < most_listed ? std::to_string(rank) : "...");
    }
  }
  return (absent.size() == 1 ? "rank " : "ranks ") + join(absent);
}

}  // namespace

void refuse_mismatch(const ReplaySetup& setup, Arrival first, Arrival second) {
  throw InputError(
      fmt::format("rank {} runs {} where rank {} runs {}; the members of a group must issue the "
                  "same operations on it, in the same order",
                  first.rank, operation_text(setup, first), second.rank, operation_text(setup, second)));
}

void report_deadlock(const ReplaySetup& setup, const Folding& folding, const std::vector<Arrival>& waiting) {
  std::string message =
      "the step cannot finish: an operation is unmatched, or ranks wait for each other in a cycle";
  for (size_t index = 0; index < std::min(waiting.size(), most_listed); ++index) {
    const Arrival arrival = waiting[index];
    const int alike = folding.ranks.size[folding.ranks.class_of[arrival.rank]] - 1;
    message += fmt::format("\n  rank {} waits in {} for {}{}", arrival.rank, operation_text(setup, arrival),
                           absent_peers(setup, folding, arrival, waiting),
                           alike > 0 ? fmt::format(" (and likewise {} more)", with_commas(alike)) : "");
  }
  if (waiting.size() > most_listed) {
    message += fmt::format("\n  and {} more", waiting.size() - most_listed);
  }
  throw RunError(message);
}

}  // namespace lockstep::sim
