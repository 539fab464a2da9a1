#include "workloads/trace/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/errors.hpp"
#include "common/limits.hpp"
#include "common/overloaded.hpp"
#include "common/text.hpp"

namespace lockstep::workloads {

namespace {

void require(bool condition, const char* message) {
  if (!condition) {
    throw InputError(message);
  }
}

template <class List>
bool indexes(std::optional<int> index, const List& list) {
  return !index || (*index >= 0 && *index < std::ssize(list));
}

bool is_amount(double value) {
  return value >= 0 && value <= 1e18;
}

void check_transfer(const Trace& trace, int communicator, Bytes bytes, bool needs_pairs) {
  require(indexes(communicator, trace.communicators), "its communicator does not exist");
  require(trace.communicators[communicator].pairs == needs_pairs,
          "sends and receives need a communicator of pairs, and collectives one of groups");
  require(is_amount(bytes.value), "its size is out of range");
}

void check_routing(const Collective& collective) {
  const TokenRouting& routing = *collective.routing;
  require(collective.kind == CollectiveKind::AllToAll, "only an all-to-all can route tokens");
  require(routing.tokens > 0 && routing.sms > 0 && routing.top_k > 0 && routing.top_groups > 0 &&
              routing.top_groups <= routing.groups && routing.experts % routing.groups == 0 &&
              routing.top_k <= routing.experts / routing.groups * routing.top_groups,
          "its groups must divide its experts, and top_groups of them must hold at least top_k");
}

void check_operation(const Trace& trace, const Operation& operation) {
  require(indexes(operation.stream, trace.streams), "its stream does not exist");
  require(indexes(operation.signals, trace.events), "the event that it signals does not exist");
  for (const int event : operation.after) {
    require(indexes(event, trace.events), "an event that it waits for does not exist");
  }
  const auto check_load = [&](std::optional<int> load) {
    require(indexes(load, trace.loads), "its load does not exist");
  };
  std::visit(
      Overloaded{[](const Mark&) {}, [&](const Compute& compute) { check_load(compute.load); },
                 [&](const Collective& collective) {
                   check_transfer(trace, collective.communicator, collective.bytes, false);
                   check_load(collective.sent_load);
                   check_load(collective.received_load);
                   require(collective.kind == CollectiveKind::AllToAll ||
                               (!collective.sent_load && !collective.received_load),
                           "among collectives, only an all-to-all can have a load");
                   require(collective.every >= 1, "it must run every 1 or more steps");
                   if (collective.routing) {
                     check_routing(collective);
                   }
                 },
                 [&](const Call& call) {
                   require(indexes(call.block, trace.blocks), "the block that it calls does not exist");
                   require(call.times >= 0, "it repeats a negative number of times");
                   require(operation.after.empty() && !operation.signals && operation.stream == main_stream,
                           "a call has no stream or events; put a mark before or after it");
                 },
                 [&](const auto& pair) { check_transfer(trace, pair.communicator, pair.bytes, true); }},
      operation.action);
}

/// `last_seen` holds, for each rank and role, the last communicator in which the rank had that role.
void check_groups(const Trace& trace, int index, std::vector<std::array<int, 2>>& last_seen) {
  const Communicator& communicator = trace.communicators[index];
  for (const std::vector<int>& group : communicator.groups) {
    require(!group.empty(), "a group is empty");
    require(!communicator.pairs || (group.size() == 2 && group[0] != group[1]),
            "each pair must be two different ranks, sender first");
    for (size_t position = 0; position < group.size(); ++position) {
      const int rank = group[position];
      if (!indexes(rank, trace.program_of_rank)) {
        throw InputError(fmt::format("rank {} is not among the trace's {} ranks", rank, trace.ranks()));
      }
      int& seen = last_seen[rank][communicator.pairs ? position : 0];
      if (seen == index) {
        throw InputError(fmt::format("rank {} appears twice; give it a second communicator", rank));
      }
      seen = index;
    }
  }
}

/// Measures blocks without expanding them, each once.
class Lengths {
 public:
  explicit Lengths(const Trace& trace) : trace_(trace), known_(trace.blocks.size()) {}

  struct Length {
    double operations = 0;
    /// Expanding takes time for these too, even where the blocks are empty.
    double calls = 0;
    int depth = 0;
  };

  Length of(int block, int depth = 0) {
    if (depth + (known_[block] ? known_[block]->depth : 0) > limits::nesting) {
      throw InputError(fmt::format("block {} calls itself, or calls are nested deeper than the limit of {}",
                                   quote(trace_.blocks[block].name), limits::nesting));
    }
    if (!known_[block]) {
      known_[block] = measure(block, depth);
    }
    return *known_[block];
  }

 private:
  Length measure(int block, int depth) {
    Length length;
    for (const Operation& operation : trace_.blocks[block].operations) {
      if (const auto* call = std::get_if<Call>(&operation.action)) {
        const Length inner = of(call->block, depth + 1);
        const auto times = static_cast<double>(call->times);
        constexpr double beyond_any_limit = 1e30;
        length.operations = std::min(length.operations + times * inner.operations, beyond_any_limit);
        length.calls = std::min(length.calls + times * (inner.calls + 1), beyond_any_limit);
        length.depth = std::max(length.depth, inner.depth + 1);
      } else {
        ++length.operations;
      }
    }
    return length;
  }

  const Trace& trace_;
  std::vector<std::optional<Length>> known_;
};

void check_length(const Trace& trace) {
  Lengths lengths(trace);
  for (int block = 0; block < std::ssize(trace.blocks); ++block) {
    lengths.of(block);
  }
  double total = 0;
  for (const int program : std::set(trace.program_of_rank.begin(), trace.program_of_rank.end())) {
    require(indexes(program, trace.blocks), "a rank's program does not exist");
    total += std::max(lengths.of(program).operations, lengths.of(program).calls);
  }
  if (total > limits::trace_operations) {
    throw InputError(
        fmt::format("the step has {} operations, and the limit is {}; use fewer micro-batches, "
                    "layers or repeats",
                    with_commas(total), with_commas(limits::trace_operations)));
  }
}

}  // namespace

void check(const Trace& trace) {
  if (trace.ranks() < 1 || trace.ranks() > limits::gpus) {
    throw InputError(fmt::format("a trace needs between 1 and {} ranks", with_commas(limits::gpus)));
  }
  require(!trace.streams.empty(), "a trace needs a main stream");
  for (const Block& block : trace.blocks) {
    for (size_t index = 0; index < block.operations.size(); ++index) {
      try {
        check_operation(trace, block.operations[index]);
      } catch (const InputError& error) {
        throw InputError(fmt::format("block {}, operation {} ({}): {}", quote(block.name), index,
                                     quote(block.operations[index].name), error.what()));
      }
    }
  }
  std::vector<std::array<int, 2>> last_seen(trace.ranks(), {-1, -1});
  for (int index = 0; index < std::ssize(trace.communicators); ++index) {
    try {
      check_groups(trace, index, last_seen);
    } catch (const InputError& error) {
      throw InputError(
          fmt::format("communicator {}: {}", quote(trace.communicators[index].name), error.what()));
    }
  }
  for (const Load& load : trace.loads) {
    if (std::ssize(load.of_rank) != trace.ranks() ||
        !std::all_of(load.of_rank.begin(), load.of_rank.end(), is_amount)) {
      throw InputError(fmt::format("load {} needs a factor of 0 or more for each of the {} ranks",
                                   quote(load.name), trace.ranks()));
    }
  }
  check_length(trace);
}

double expanded_length(const Trace& trace, int block) {
  return Lengths(trace).of(block).operations;
}

}  // namespace lockstep::workloads
