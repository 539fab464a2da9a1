// A stream of requests through a router and its replicas. The time of each pass and of each transfer is given
// from outside, by replays, so this loop knows no kernels and no links.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "common/progress.hpp"
#include "common/units.hpp"
#include "sim/serving/scheduler.hpp"
#include "workloads/serving/load.hpp"
#include "workloads/serving/stream.hpp"

namespace lockstep::sim {

struct StageTime {
  /// Until the stage can take the next pass.
  Seconds busy;
  /// From then until the next stage has the activations.
  Seconds handover;
};

/// Replicas of one shape.
struct ReplicaPool {
  int replicas = 1;
  int stages = 1;
  /// So many neighbouring replicas share their experts, and must therefore run every pass together.
  int in_step = 1;
  SchedulerRules rules;
  CacheLayout cache;
  /// Fills in each stage's time for the passes of the replicas from `first` on, some of which may be empty.
  std::function<void(int first, std::span<const ScheduledPass> passes, std::span<StageTime> stages)>
      time_pass;
};

struct Server {
  /// They also prefill, unless there are replicas for that.
  ReplicaPool decode;
  std::optional<ReplicaPool> prefill;
  /// Of the cache of so many tokens. Each replica takes part in one transfer at a time.
  std::function<Seconds(int from, int to, int tokens)> transfer_time;
  workloads::Balancing router = workloads::Balancing::LeastLoaded;
  Seconds request_overhead;
};

/// One pass on one stage of one replica. Prefill replicas are numbered after the others.
struct PassRecord {
  int replica = 0;
  int stage = 0;
  Seconds start;
  Seconds end;
  workloads::ForwardPass shape;
  int waiting = 0;
  double cache_use = 0;
};

/// Sums over the passes of a pool's replicas.
struct PoolTally {
  double passes = 0;
  /// Of the stages, on average.
  Seconds busy;
  /// Weighted by the busy time.
  Seconds cache_use;
  double peak_cache_use = 0;
  /// The cohorts that prefill and those that decode, each summed: their number, their sequences, and the
  /// queries and keys of all those sequences.
  struct Cohorts {
    double count = 0;
    double sequences = 0;
    double queries = 0;
    double keys = 0;
  } prompts, decodes;
};

struct Service {
  /// In the order of the stream.
  std::vector<RequestRecord> requests;
  Seconds duration;
  PoolTally decode;
  PoolTally prefill;
  std::vector<PassRecord> passes;
};

struct ServiceOptions {
  /// The replicas whose passes are recorded, and how many records to keep.
  std::vector<int> recorded_replicas;
  size_t most_records = 0;
  /// Told now and then what fraction of the requests has been answered.
  Progress progress;
};

/// Each request must fit alone in the cache of a replica. The run ends when the last has been answered.
Service serve(const Server& server, const workloads::RequestStream& stream,
              const ServiceOptions& options = {});

}  // namespace lockstep::sim
