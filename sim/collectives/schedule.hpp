// What an algorithm must say about itself. Each has a file beside this one, and a line in choice.cpp.
//
// All of an algorithm's steps move the same share of the buffer over the same edges, and its edges wait
// for each other. So it is replayed as one transfer, at the pace of its slowest edge.
#pragma once

#include <optional>
#include <span>

#include "sim/collectives/algorithm.hpp"
#include "sim/collectives/group.hpp"
#include "sim/collectives/traffic.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::sim {

/// What the hardware offers beside links.
struct Reducers {
  bool in_scale_up_switch = false;
  bool in_fabric = false;
};

/// The cost of one algorithm on one shape of group, before any contention.
struct Schedule {
  /// The multiple of the buffer that moves along the algorithm's traffic.
  double volume = 1;
  /// For each byte of that volume, the most that one GPU sends inside its domain, and through its NIC.
  double scale_up_load = 0;
  double nic_load = 0;

  /// Hops that the first byte makes one after another.
  double scale_up_hops = 0;
  double fabric_hops = 0;
  /// Steps that all ranks take together, each at the pace of a hop between domains.
  double lock_steps = 0;
  /// Hops between domains at which a whole chunk is gathered before it moves on.
  double stages = 0;

  enum class Kind { Streaming, Tree, SwitchReduction };
  /// Selects the share of the links' rate that it reaches.
  Kind kind = Kind::Streaming;
  /// How many it keeps open through its busiest NIC, or through its busiest port if it stays in one domain.
  double connections = 1;
  /// Whether a domain passes on what it reduces. Between two domains, neither does.
  bool forwards = false;
  /// The GPUs whose buffers one scale-up switch sums.
  int switch_inputs = 0;
  /// The GPUs of other domains to which one rank posts separate messages.
  int remote_peers = 0;
  /// The trees that run side by side. Each holds one chunk at a stage.
  int trees = 1;

  /// What a library that moves tokens has to do, beside filling its links.
  struct TokenWork {
    workloads::TokenLibrary library{};
    /// Those that each of its streaming multiprocessors handles, and their share of the buffer.
    double copies = 0;
    double share = 0;
  };
  std::optional<TokenWork> tokens;

  /// What it asks of the links between sites.
  struct Crossing {
    /// The multiples of the buffer that one long link carries, and that one GPU sends over them.
    double of_link = 0;
    double of_gpu = 0;
    /// How often a chunk crosses, one time after another.
    int hops = 0;
  };
  Crossing crossing;
};

/// Each rank's factor in an uneven all-to-all, in the group's order.
struct Shares {
  std::span<const double> sent;
  std::span<const double> received;
};

struct AlgorithmModel {
  Algorithm name;
  /// Nothing if the algorithm cannot run that collective there.
  std::optional<Schedule> (*schedule)(workloads::CollectiveKind, const Shape&, Reducers);
  /// Adds the edges for one byte of the schedule's volume.
  void (*traffic)(workloads::CollectiveKind, const Group&, Shares, TrafficBuilder&);
};

extern const AlgorithmModel ring_algorithm;
extern const AlgorithmModel tree_algorithm;
extern const AlgorithmModel nvls_algorithm;
extern const AlgorithmModel nvls_tree_algorithm;
extern const AlgorithmModel sharp_algorithm;
extern const AlgorithmModel direct_algorithm;

}  // namespace lockstep::sim
