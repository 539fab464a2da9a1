// Replays a trace on a machine. Training, inference and imported traces all come through here.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/progress.hpp"
#include "common/units.hpp"
#include "sim/collectives/algorithm.hpp"
#include "sim/machine/machine.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::sim {

struct ReplayOptions {
  /// Replay one rank of each class that provably behaves alike. The answer is the same.
  bool fold = true;
  /// Whether to use the approximation of replay/approximation.hpp, as far as it is safe. If unset, it is used
  /// only where the exact replay would be slow.
  std::optional<bool> approximate;
  Algorithm algorithm = Algorithm::Auto;
  /// False replays as nccl-tests measures: without the costs that a framework adds.
  bool in_job = true;
  /// Other traffic that leaves through every NIC for the whole step, such as a draining checkpoint.
  ByteRate background_per_nic;
  /// The ranks whose operations are kept as spans.
  std::vector<int> recorded_ranks;
  /// Told now and then what fraction of the present part of the work is done.
  Progress progress;
  /// How many transfers to keep in Replay::transfers. Those that end later in the simulation are left out.
  size_t recorded_transfers = 0;
  /// Told the name of each part of the work, such as "Routing", when it begins.
  std::function<void(const char*)> announce;

  void begin(const char* part) const;
  /// For a replay inside some larger part. It reports to `portion`, and announces no parts of its own.
  ReplayOptions reporting_to(const Progress& portion) const;
};

/// How the ranks' main streams spent the step, as means over ranks that sum to the step's time.
struct Breakdown {
  /// Kernels, and transfers that nothing hid. Indexed by workloads::Purpose.
  std::array<Seconds, names(workloads::Purpose{}).size()> busy;
  /// Idle until another pipeline stage was ready.
  Seconds bubble;
  /// Idle until any other peer was ready.
  Seconds wait;
  /// The part of `wait` that is for the slowest of the healthy GPUs.
  Seconds wait_for_slowest;
  /// The part of `busy` in which kernels wait for the host to launch them.
  Seconds wait_for_host;
  /// The part of `busy` that is for transfers which cross between sites.
  Seconds between_sites;

  Seconds& operator[](workloads::Purpose purpose) { return busy[static_cast<size_t>(purpose)]; }
  Seconds operator[](workloads::Purpose purpose) const { return busy[static_cast<size_t>(purpose)]; }
  void add(const Breakdown& other, double weight);
};

/// One operation of a recorded rank. It points into the trace.
struct Span {
  int rank = 0;
  const workloads::Operation* operation = nullptr;
  /// The call in the rank's program that issued it, such as one micro-batch's forward pass; or null.
  const workloads::Operation* call = nullptr;
  /// When the rank was ready for it. Until `start` it waited for its peers.
  Seconds ready;
  Seconds start;
  Seconds end;
};

/// One collective on one group, or one send. It points into the trace.
struct TransferRecord {
  /// As one of its ranks issued it; of a pair, the sender.
  const workloads::Operation* operation = nullptr;
  /// The group, or the sender and the receiver.
  std::span<const int> ranks;
  /// When all of them were ready.
  Seconds start;
  Seconds end;
};

/// An algorithm that ran some collective.
struct AlgorithmUse {
  workloads::Purpose purpose{};
  workloads::CollectiveKind kind{};
  Algorithm algorithm{};

  auto operator<=>(const AlgorithmUse&) const = default;
};

struct LinkUse {
  Bytes bytes;
  ByteRate peak;
};

struct Replay {
  Seconds time;
  Breakdown breakdown;
  /// The time that each rank spent in kernels.
  std::vector<Seconds> kernel_time_of_rank;
  /// Indexed as Router::links().
  std::vector<LinkUse> links;
  std::vector<Span> spans;
  /// The algorithms that were used, each once.
  std::vector<Algorithm> algorithms;
  /// The ranks that were replayed, each standing for its class.
  int classes = 0;
  bool approximate = false;
  /// When each rank's last operation ended.
  std::vector<Seconds> end_of_rank;
  /// In the order of their ends.
  std::vector<TransferRecord> transfers;
  /// There were more than ReplayOptions::recorded_transfers.
  bool transfers_left_out = false;
  std::set<AlgorithmUse> algorithm_uses;
  /// It was too large for any approximation that is safe, and may be off by more than 1%.
  bool rough = false;
};

/// The factor on every kernel of a job that keeps the pace of its slowest GPU, where healthy GPUs' speeds
/// have a standard deviation of `spread`.
double pace_of_slowest(double spread, int ranks);

/// The same for a job on `machine`. It is 1 for a trace of measured times, which have the spread in them.
double pace_of_slowest(const Machine& machine, const workloads::Trace& trace);

/// Each rank's factor on top of that pace. Jitter and the pace describe the same spread, so a GPU runs at the
/// slower of the two, and not at their product.
std::vector<double> slowdowns_beyond_pace(const Machine& machine, const workloads::Trace& trace);

/// Rank r runs on machine.gpu_of_rank[r]. Throws InputError for a trace whose ranks disagree about an
/// operation, and RunError for one that deadlocks or needs a route that does not exist.
Replay replay(const workloads::Trace& trace, Machine& machine, const ReplayOptions& options = {});

}  // namespace lockstep::sim
