// Every group and pair of a trace, laid on the machine: its algorithms, and the links that they cross.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "common/progress.hpp"
#include "sim/collectives/choice.hpp"
#include "sim/machine/machine.hpp"
#include "sim/replay/exchanges.hpp"
#include "sim/replay/rails.hpp"

namespace lockstep::sim {

/// The links that one algorithm crosses on one channel.
///
/// Its flow is measured in the bytes that its busiest NIC carries, or its busiest scale-up port if it has no
/// NIC.
struct Pattern {
  struct Use {
    topology::LinkId link = 0;
    /// False if the link only counts the traffic, and never slows it.
    bool held = true;
    double weight = 0;
  };

  std::vector<Use> uses;
  /// The bytes of flow for each byte of the schedule's volume.
  double flow_per_byte = 0;
  /// For each byte of the schedule's volume.
  Wire wire;
  /// The pairs of an all-to-all do not wait for each other, so each link drains at its own pace.
  bool independent = false;
  /// As Schedule::connections.
  double connections = 1;
};

/// The algorithms for the exchanges of channels that are alike in shape, communicator and program.
struct AlgorithmTable {
  struct Entry {
    int exchange = 0;
    Choice choice;
    /// An index into Channel::patterns.
    int pattern = 0;
  };

  /// Sorted by exchange.
  std::vector<Entry> entries;
  /// An index into the jobs that the channels were laid for.
  int job = 0;

  /// Null if the channel's first member never makes that exchange.
  const Entry* find(int exchange) const;
};

/// One group or pair. Its operations run one at a time.
struct Channel {
  int communicator = 0;
  std::span<const int> ranks;
  /// An index into Channels::repertoires. Read it through Channels::algorithms_of.
  int repertoire = 0;
  std::vector<Pattern> patterns;
};

struct Channels {
  std::vector<Channel> all;
  std::vector<AlgorithmTable> repertoires;
  /// By link, as usable by the job. Where jobs share a link, it is as the first would have it.
  std::vector<ByteRate> capacities;

  const AlgorithmTable& algorithms_of(const Channel& channel) const {
    return repertoires[channel.repertoire];
  }

  /// The channel behind each port of each rank, in the order of its program's ports.
  std::span<const int> of_rank(int rank) const {
    return std::span(behind_ports).subspan(first_port[rank], first_port[rank + 1] - first_port[rank]);
  }

  std::vector<int> behind_ports;
  std::vector<size_t> first_port;
  /// Whether a full link pauses those before it.
  bool pauses = false;
  /// A channel also stands for its copies on the rails that are left out, whose ranks have it behind their
  /// ports.
  Rails rails;
};

/// One job's way of communicating. It owns the trace's communicators and ranks from its first up to the
/// next job's.
struct JobTraffic {
  Protocol protocol;
  ForcedAlgorithms algorithms;
  int first_communicator = 0;
  /// The factor on the weights of its flows.
  double precedence = 1;
  int first_rank = 0;
};

struct LayingOptions {
  Algorithm wanted = Algorithm::Auto;
  /// It leaves through every NIC beside the job.
  ByteRate background;
  /// Told now and then what fraction of the groups has been laid.
  Progress progress;
  /// Leaves out the groups that hold no program's first rank.
  bool first_ranks_only = false;
  /// Leaves out the rails that are copies of others. It is for a single job.
  bool folds_rails = false;
};

/// Throws InputError for a rank that uses a communicator without being in it.
Channels lay_channels(const workloads::Trace& trace, const Exchanges& exchanges, Machine& machine,
                      std::span<const JobTraffic> jobs, const LayingOptions& options);

inline Channels lay_channels(const workloads::Trace& trace, const Exchanges& exchanges, Machine& machine,
                             const Protocol& protocol, const LayingOptions& options) {
  return lay_channels(trace, exchanges, machine, std::array{JobTraffic{protocol, machine.algorithms}},
                      options);
}

inline Channels lay_channels(const workloads::Trace& trace, const Exchanges& exchanges, Machine& machine,
                             const Protocol& protocol, Algorithm wanted, ByteRate background) {
  return lay_channels(trace, exchanges, machine, protocol, {wanted, background});
}

}  // namespace lockstep::sim
