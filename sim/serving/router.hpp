// Chooses the replica that serves each request.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sim/serving/scheduler.hpp"
#include "workloads/serving/load.hpp"

namespace lockstep::sim {

class RequestRouter {
 public:
  RequestRouter(workloads::Balancing balancing, int replicas) : balancing_(balancing), loads_(replicas) {}

  /// `replicas` begins with those that it chooses from. Ties go to the next in turn.
  int assign(const Sequence& sequence, std::span<const Scheduler> replicas);
  /// The sequence has left its replica.
  void forget(const Sequence& sequence, int replica) { loads_[replica] -= load_of(sequence); }

 private:
  std::int64_t load_of(const Sequence& sequence) const;

  workloads::Balancing balancing_;
  /// Of each replica's unfinished requests: their number, or under Balancing::Prefix their prompts' tokens.
  std::vector<std::int64_t> loads_;
  int turn_ = 0;
};

}  // namespace lockstep::sim
