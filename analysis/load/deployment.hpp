// A scenario's replicas on its machine: what each has room for, and the replays that time its work.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/load/pass_times.hpp"
#include "analysis/scenario/scenario.hpp"
#include "analysis/step/memory_fit.hpp"
#include "sim/serving/server.hpp"

namespace lockstep::analysis {

/// The requests of inference.load. Throws InputError for a bad trace, or for more work than can be simulated.
workloads::RequestStream stream_of(const Scenario& scenario);

/// How many requests like those of `stream` one run can take.
size_t most_requests_like(const workloads::RequestStream& stream, const Scenario& scenario);

class Deployment {
 public:
  /// The replicas of one role.
  struct Pool {
    Pool(const Scenario& scenario, const workloads::Plan& plan, int first_rank,
         const std::shared_ptr<sim::Machine>& whole, const sim::ReplayOptions& options);

    workloads::Serving serving;
    /// In the whole job.
    std::vector<std::vector<int>> ranks_of_replica;
    sim::Machine machine;
    PassTimes times;
    MemoryFit memory;
    Bytes offloaded;
    std::vector<sim::CacheLayout> cache_of_stage;
  };

  /// Throws InputError unless a replica holds the model and the longest of the stream's requests. The
  /// scenario must outlive it.
  Deployment(const Scenario& scenario, const workloads::RequestStream& stream,
             const sim::ReplayOptions& options);
  Deployment(const Deployment&) = delete;
  Deployment& operator=(const Deployment&) = delete;

  const Scenario& scenario() const { return scenario_; }
  const std::shared_ptr<sim::Machine>& machine() const { return machine_; }
  const sim::Server& server() const { return server_; }
  const Pool& decode() const { return decode_; }

  /// In the server's numbering. Throws InputError for a rank that the job does not have.
  int replica_of_rank(int rank) const;

 private:
  sim::ReplicaPool furnish(Pool& pool, const workloads::RequestStream& stream, bool decodes) const;
  Seconds replay_transfer(int from, int to, std::int64_t tokens) const;

  const Scenario& scenario_;
  sim::ReplayOptions options_;
  std::shared_ptr<sim::Machine> machine_;
  Pool decode_;
  std::optional<Pool> prefill_;
  std::map<std::pair<int, int>, ShapeTable> transfers_;
  sim::Server server_;
};

}  // namespace lockstep::analysis
