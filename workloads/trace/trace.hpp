// A trace: what every rank does in one step, with no word of hardware.
//
// A rank issues its program's operations in order, as a host thread issues work to a GPU. An operation
// starts once the one before it on its stream has ended, and the events that it waits for have happened.
// Ranks share programs and programs share blocks, so a trace stays small at any number of ranks.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/kernel.hpp"
#include "common/units.hpp"

namespace lockstep::workloads {

/// Where an operation's time is counted in a step's breakdown.
enum class Purpose { Compute, Recompute, Optimizer, Tp, Cp, Ep, Pp, Dp, OtherComm };
constexpr auto names(Purpose) {
  return std::array{"compute", "recompute", "optimizer", "tp", "cp", "ep", "pp", "dp", "other_comm"};
}

enum class CollectiveKind { AllReduce, AllGather, ReduceScatter, AllToAll, Broadcast };
constexpr auto names(CollectiveKind) {
  return std::array{"all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast"};
}

/// The kernels that move tokens to experts in place of NCCL's all-to-all.
enum class TokenLibrary { DeepEp, DeepEpLowLatency, HybridEp };
constexpr auto names(TokenLibrary) {
  return std::array{"deepep", "deepep-low-latency", "hybrid-ep"};
}

/// Says that an all-to-all carries tokens, and where they go: each to `top_k` of the `experts`, which the
/// group's ranks hold in order. Its bytes count a copy for each of those, of which a library may send fewer.
struct TokenRouting {
  TokenLibrary library = TokenLibrary::DeepEp;
  /// From each rank.
  std::int64_t tokens = 1;
  int experts = 1;
  int top_k = 1;
  /// The experts fall into equal groups, and a token's lie in at most `top_groups` of them.
  int groups = 1;
  int top_groups = 1;
  /// The copies come back and are summed, instead of going out.
  bool combines = false;
  /// The streaming multiprocessors that the library's kernel holds.
  int sms = 1;

  auto operator<=>(const TokenRouting&) const = default;
};

/// Runs over the rank's group in `communicator`. The members' operations on a communicator match in the
/// order of issue, and run one at a time. A broadcast starts at the group's first rank.
struct Collective {
  CollectiveKind kind = CollectiveKind::AllReduce;
  int communicator = 0;
  /// The whole buffer, as in nccl-tests: the gathered size of an all-gather, and all that one rank sends
  /// in an all-to-all, its own part included.
  Bytes bytes;
  /// For an uneven all-to-all: a row of Trace::loads that scales what each rank receives, or sends.
  std::optional<int> received_load;
  std::optional<int> sent_load;
  std::optional<TokenRouting> routing;
  /// It stands for a collective this many times as large, which runs once in that many steps. It takes that
  /// share of its time, latency included.
  int every = 1;

  bool operator==(const Collective&) const = default;
};

/// Sends and receives on a communicator of pairs match in the order of issue. The transfer starts when
/// both are ready, and both end with it.
struct Send {
  int communicator = 0;
  Bytes bytes;

  bool operator==(const Send&) const = default;
};

struct Receive {
  int communicator = 0;
  Bytes bytes;

  bool operator==(const Receive&) const = default;
};

struct Compute {
  Kernel kernel;
  /// A row of Trace::loads that scales the kernel's time on each rank.
  std::optional<int> load;

  bool operator==(const Compute&) const = default;
};

/// Takes no time. It makes its stream wait for events, or signals how far the stream has come.
struct Mark {
  bool operator==(const Mark&) const = default;
};

/// Issues a block's operations in its place. A call has no stream or events of its own.
struct Call {
  int block = 0;
  std::int64_t times = 1;

  bool operator==(const Call&) const = default;
};

/// The stream whose time a step's breakdown divides up.
constexpr int main_stream = 0;

struct Operation {
  /// For people: "qkv projection", or on a call "forward 3".
  std::string name;
  std::variant<Mark, Compute, Collective, Send, Receive, Call> action;
  Purpose purpose = Purpose::Compute;
  int stream = main_stream;
  /// As with CUDA's events, each refers to the latest operation issued earlier that signals it. There
  /// must be one.
  std::vector<int> after;
  std::optional<int> signals;

  bool operator==(const Operation&) const = default;
};

/// A sequence of operations. A program is a block that ranks run.
struct Block {
  std::string name;
  std::vector<Operation> operations;

  bool operator==(const Block&) const = default;
};

/// A family of groups, such as all tensor-parallel groups, so that ranks can share a program.
struct Communicator {
  std::string name;
  /// Whether each group is {sender, receiver}. A rank is then in at most one group in each of the two
  /// roles, and otherwise in at most one group.
  bool pairs = false;
  std::vector<std::vector<int>> groups;

  bool operator==(const Communicator&) const = default;
};

/// A factor for each rank, such as its experts' share of the tokens relative to the mean.
struct Load {
  std::string name;
  std::vector<double> of_rank;

  bool operator==(const Load&) const = default;
};

/// Every int in an operation is an index into one of these lists.
struct Trace {
  /// The block that each rank runs.
  std::vector<int> program_of_rank;
  std::vector<Block> blocks;
  std::vector<Communicator> communicators;
  std::vector<std::string> streams = {"main"};
  std::vector<std::string> events;
  std::vector<Load> loads;

  int ranks() const { return static_cast<int>(program_of_rank.size()); }
  bool operator==(const Trace&) const = default;
};

/// Throws InputError unless indices are in range, groups are as described above, no block calls itself,
/// and the trace is within the limits. The replay checks what depends on the order of operations.
void check(const Trace& trace);

/// The operations that a block issues, with every call expanded. The trace must have passed `check`.
double expanded_length(const Trace& trace, int block);

/// Calls `visit` with each operation that `block` issues, in order, with every call expanded.
template <class Visit>
void for_each_issued(const Trace& trace, int block, Visit&& visit) {
  for (const Operation& operation : trace.blocks[block].operations) {
    if (const auto* call = std::get_if<Call>(&operation.action)) {
      for (std::int64_t time = 0; time < call->times; ++time) {
        for_each_issued(trace, call->block, visit);
      }
    } else {
      visit(operation);
    }
  }
}

}  // namespace lockstep::workloads
