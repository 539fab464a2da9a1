// Small machines and hand-written traces for tests of the replay.
#pragma once

#include <string>
#include <vector>

#include "sim/replay/replay.hpp"

namespace lockstep::test {

/// H100s on 400 Gb/s NICs: 450 GB/s inside a node, and 50 GB/s out of each GPU.
constexpr double nvlink_rate = 450e9;
constexpr double nic_rate = 50e9;

/// `cluster_keys` are JSON members, such as R"("gpus": 16)".
sim::Machine h100_machine(const std::string& cluster_keys, const std::string& software = "ideal",
                          const platforms::Degraded& degraded = {});

/// Gives each rank its own program.
class TraceBuilder {
 public:
  explicit TraceBuilder(int ranks);

  TraceBuilder& compute(int rank, Seconds duration);
  /// An empty `ranks` means all. Each `stream` runs beside the others.
  TraceBuilder& collective(workloads::CollectiveKind kind, double bytes, std::vector<int> ranks = {},
                           int stream = workloads::main_stream);
  TraceBuilder& send(int from, int to, double bytes, int stream = workloads::main_stream);

  workloads::Trace trace;

 private:
  int add_communicator(std::vector<int> ranks, bool pair);
};

/// Replays with rings wherever they apply.
sim::Replay replay_rings(const workloads::Trace& trace, sim::Machine& machine);

/// The bytes that the links of one role carried, over both directions.
double bytes_on(topology::LinkRole role, const sim::Replay& replay, const sim::Machine& machine);

}  // namespace lockstep::test
