#include "workloads/serving/load.hpp"

#include <fmt/core.h>

#include "common/limits.hpp"
#include "common/text.hpp"

namespace lockstep::workloads {

void describe(Keys& keys, RequestLoad& load) {
  keys.optional("concurrency", load.concurrency,
                "The number of clients. Each sends its next request as soon as the last is answered",
                between(1, most_requests));
  keys.optional("requests_per_s", load.requests_per_s,
                "The mean rate at which requests arrive, at random times", between(1e-3, 1e6));
  keys.optional(
      "trace", load.trace,
      "The path of a file of requests, with their times and lengths: a CSV, or Mooncake's JSON Lines");
  keys.optional(
      "requests", load.requests,
      "The number of requests. If the load has no other key, they all arrive at once. The default is "
      "ten for each client, five minutes at the rate (at least 1,000), or the whole trace",
      between(1, most_requests));
  keys.optional(
      "burstiness", load.burstiness,
      "The shape of the gamma distribution of the gaps between arrivals, as in vLLM's benchmark. The "
      "default of 1 is a Poisson process, and a lower value is burstier",
      between(0.01, 1e6));
  keys.optional("speedup", load.speedup, "Plays the trace this many times as fast as it was recorded",
                between(1e-3, 1e6));
  keys.optional(
      "shared_prefix_tokens", load.shared_prefix_tokens,
      "The number of tokens, such as a system prompt, with which all prompts begin. They are part of "
      "`input_tokens`",
      between(1, longest_sequence));
}

void describe(Keys& keys, SchedulerSettings& scheduler) {
  keys.optional("max_batch_tokens", scheduler.max_batch_tokens,
                "The most tokens in one forward pass (vLLM's `max_num_batched_tokens`, TensorRT-LLM's "
                "`max_num_tokens`)",
                between(1, longest_sequence));
  keys.optional("max_sequences", scheduler.max_sequences,
                "The most requests that a replica serves at once (vLLM's `max_num_seqs`, TensorRT-LLM's "
                "`max_batch_size`)",
                between(1, largest_batch));
  keys.optional(
      "memory_fraction", scheduler.memory_fraction,
      "For vLLM and for a fixed batch, the fraction of the GPU's memory that may be used. For TensorRT-LLM "
      "under a load, the fraction of the free memory that goes to the KV cache",
      between(0.01, 1));
  keys.optional("prefix_cache", scheduler.prefix_cache,
                "Keep the KV cache of earlier prompts, and reuse it for prompts that begin alike");
  keys.optional("chunked_prefill", scheduler.chunked_prefill,
                "Split a prompt over several passes if it does not fit in what is left of one");
  keys.optional(
      "policy", scheduler.policy,
      "With `preempt`, a request is admitted if its next pass fits in the cache, and may be preempted "
      "later. With `no-evict`, its whole answer must fit");
}

void describe(Keys& keys, PrefillPool& pool) {
  constexpr Range degrees = between(1, limits::gpus);
  keys.require("gpus", pool.gpus, "How many of `cluster.gpus` only prefill. The others decode, under `plan`",
               degrees);
  keys.optional("tp", pool.tp, "The tensor-parallel size of a prefill replica. The default is `plan.tp`",
                degrees);
  keys.optional("pp", pool.pp, "The number of its pipeline stages. The default is `plan.pp`", degrees);
  keys.optional("ep", pool.ep, "Its expert-parallel size. The default is `plan.ep`", degrees);
}

void describe(Keys& keys, LatencyTargets& targets) {
  keys.optional("ttft", targets.ttft, "The longest acceptable time to the first token", positive);
  keys.optional("time_per_token", targets.time_per_token,
                "The longest acceptable mean time between the later tokens of a request", positive);
  keys.add("percentile", targets.percentile, 90, "The percentile of the requests that must meet each target",
           between(1, 100));
}

void check(const RequestLoad& load, Problems& problems) {
  const auto refuse = [&](bool applies, const char* key, const char* reason) {
    if (applies) {
      problems.add(std::string("inference.load") + key, reason);
    }
  };
  refuse(load.concurrency && load.is_open(), "",
         "has a concurrency as well as a rate or a trace; keep one of them, and set the other to null");
  refuse(load.requests_per_s && load.trace, "",
         "has both requests_per_s and a trace; keep one. To play a trace faster, set inference.load.speedup");
  refuse(load.is_all_at_once() && !load.requests, "",
         "says nothing about the requests; give concurrency, requests_per_s, trace or requests");
  refuse(load.burstiness && !load.requests_per_s, ".burstiness", "applies only to requests_per_s; remove it");
  refuse(load.speedup && !load.trace, ".speedup", "applies only to a trace; remove it");
  refuse(load.shared_prefix_tokens && load.trace, ".shared_prefix_tokens",
         "does not apply to a trace, whose hash_ids say what the prompts share; remove it");
  if (load.requests && load.concurrency > load.requests) {
    problems.add("inference.load.requests",
                 fmt::format("{} are too few to keep {} clients busy; raise it, or leave it out",
                             with_commas(*load.requests), with_commas(*load.concurrency)));
  }
}

}  // namespace lockstep::workloads
