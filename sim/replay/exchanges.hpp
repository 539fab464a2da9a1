// The distinct communications of a trace, found without expanding its programs.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <vector>

#include "workloads/trace/trace.hpp"

namespace lockstep::sim {

/// A collective, or a send with its receive. Operations that match each other are the same exchange.
struct Exchange {
  int communicator = 0;
  /// A send is a broadcast within a pair.
  workloads::CollectiveKind kind{};
  Bytes bytes;
  std::optional<int> sent_load;
  std::optional<int> received_load;
  std::optional<workloads::TokenRouting> routing;
  int every = 1;

  auto operator<=>(const Exchange&) const = default;
};

/// A rank's place in a communicator: a member of one of its groups, or one end of one of its pairs.
struct Port {
  int communicator = 0;
  bool receives = false;

  auto operator<=>(const Port&) const = default;
};

struct Communication {
  Port port;
  Exchange exchange;
};

/// Nothing for an operation that does not communicate.
std::optional<Communication> communication_of(const workloads::Operation& operation);

/// The programs of a trace, numbered from 0, with the exchanges that each makes through each of its ports.
struct Exchanges {
  struct Program {
    int block = 0;
    int first_rank = 0;
    /// Sorted.
    std::vector<Port> ports;
    /// By port: indices into `all`, sorted.
    std::vector<std::vector<int>> exchanges;

    /// The position in `ports`.
    std::optional<int> find(Port port) const;
  };

  explicit Exchanges(const workloads::Trace& trace);

  const Program& of_rank(int rank) const { return programs[program_of_rank[rank]]; }

  std::vector<Exchange> all;
  std::map<Exchange, int> index_of;
  std::vector<Program> programs;
  std::vector<int> program_of_rank;
  /// Indexed as `all`: that of the first operation which makes the exchange.
  std::vector<workloads::Purpose> purposes;
};

}  // namespace lockstep::sim
