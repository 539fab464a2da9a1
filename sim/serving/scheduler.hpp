// Continuous batching in one replica: which tokens of which requests go into its next forward pass. It
// follows vLLM's V1 scheduler, and under CachePolicy::NoEvict TensorRT-LLM's GUARANTEED_NO_EVICT.
#pragma once

#include <deque>
#include <vector>

#include "sim/serving/kv_cache.hpp"
#include "workloads/serving/load.hpp"
#include "workloads/serving/stream.hpp"

namespace lockstep::sim {

struct SchedulerRules {
  int max_batch_tokens = 1;
  int max_sequences = 1;
  bool prefix_cache = false;
  bool chunked_prefill = false;
  workloads::CachePolicy policy = workloads::CachePolicy::Preempt;
};

/// What became of one request. Times are from the start of the stream.
struct RequestRecord {
  Seconds sent;
  Seconds first_token;
  Seconds finished;
  /// In all, while no replica had room for it.
  Seconds queued;
  /// From asking for its KV cache to having it.
  Seconds transfer;
  /// The one that finished it.
  int replica = 0;
  /// Of its prompt, found in the prefix cache.
  int cached_tokens = 0;
  int preemptions = 0;
};

/// A request in the hands of one replica. What every pass reads comes first.
struct Sequence {
  /// Its prompt and its answer so far, and how many of these are in the cache.
  int tokens = 0;
  int computed = 0;
  /// It leaves the replica with this many tokens.
  int last_token = 0;
  /// It is waiting for a pass to give it a token, or for its cache to arrive.
  bool is_busy = false;
  /// Its prompt has been computed elsewhere, and is to be fetched.
  bool is_remote = false;
  KvCache::Holding holding;
  KvCache::Segments segments;
  int prompt_tokens = 0;
  int replica = 0;
  Seconds waiting_since;
  RequestRecord* record = nullptr;
};

struct ScheduledPass {
  /// Empty if there is nothing to run.
  workloads::ForwardPass shape;
  /// Those that get a token from it.
  std::vector<Sequence*> sampled;
  /// Those that were admitted, and whose caches are now to be fetched.
  std::vector<Sequence*> fetched;
};

class Scheduler {
 public:
  /// With several pipeline `stages`, it spreads the running sequences over as many passes.
  Scheduler(const SchedulerRules& rules, const CacheLayout& layout, int segment_tokens, int stages);

  /// The sequence must stay in place until it has been released, and must fit in the cache alone.
  void enqueue(Sequence& sequence, Seconds now);
  void schedule(Seconds now, ScheduledPass& pass);
  /// Frees the slot of a sequence that has its last token.
  void retire(Sequence& sequence);
  /// Frees its cache.
  void release(Sequence& sequence);

  const KvCache& cache() const { return cache_; }
  size_t waiting() const { return waiting_.size(); }
  size_t running() const { return running_.size(); }

 private:
  class Builder;

  /// Both return whether the cache had room.
  bool continue_running(Builder& builder, Seconds now);
  bool make_room(size_t index, int tokens, Seconds now);
  void admit_waiting(Builder& builder, Seconds now);
  void run(Sequence& sequence, int tokens, Builder& builder);

  SchedulerRules rules_;
  int window_;
  int stages_;
  KvCache cache_;
  std::deque<Sequence*> waiting_;
  /// In the order of admission.
  std::vector<Sequence*> running_;
};

}  // namespace lockstep::sim
