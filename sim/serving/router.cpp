#include "sim/serving/router.hpp"

namespace lockstep::sim {

using workloads::Balancing;

int RequestRouter::assign(const Sequence& sequence, std::span<const Scheduler> replicas) {
  const auto count = static_cast<int>(loads_.size());
  const auto cost_at = [&](int replica) {
    return loads_[replica] -
           (balancing_ == Balancing::Prefix ? replicas[replica].cache().cached_tokens(sequence.segments) : 0);
  };
  int best = turn_;
  std::int64_t least = cost_at(best);
  for (int step = 1; step < count && balancing_ != Balancing::RoundRobin; ++step) {
    const int replica = turn_ + step - (turn_ + step < count ? 0 : count);
    if (const std::int64_t cost = cost_at(replica); cost < least) {
      best = replica;
      least = cost;
    }
  }
  turn_ = (best + 1) % count;
  loads_[best] += load_of(sequence);
  return best;
}

std::int64_t RequestRouter::load_of(const Sequence& sequence) const {
  return balancing_ == Balancing::Prefix ? sequence.prompt_tokens : 1;
}

}  // namespace lockstep::sim
