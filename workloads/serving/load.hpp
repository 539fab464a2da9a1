// The keys that turn a fixed batch into a server: the requests that arrive, and how they are served.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "common/input/keys.hpp"
#include "common/units.hpp"

namespace lockstep::workloads {

constexpr int longest_sequence = 1 << 24;
constexpr int largest_batch = 1 << 16;
constexpr int most_requests = 1'000'000;

struct RequestLoad {
  std::optional<int> concurrency;
  std::optional<double> requests_per_s;
  std::optional<std::string> trace;
  std::optional<int> requests;
  std::optional<double> burstiness;
  std::optional<double> speedup;
  std::optional<int> shared_prefix_tokens;

  /// Whether requests come at their own pace, however the server fares.
  bool is_open() const { return requests_per_s || trace; }
  bool is_all_at_once() const { return !is_open() && !concurrency; }
};

/// What a request must find in the KV cache to be admitted: room for its next pass, or for its whole answer.
enum class CachePolicy { Preempt, NoEvict };
constexpr auto names(CachePolicy) {
  return std::array{"preempt", "no-evict"};
}

/// The engine's own defaults fill in those that are absent.
struct SchedulerSettings {
  std::optional<int> max_batch_tokens;
  std::optional<int> max_sequences;
  std::optional<double> memory_fraction;
  std::optional<bool> prefix_cache;
  std::optional<bool> chunked_prefill;
  std::optional<CachePolicy> policy;
};

/// How a router chooses a replica.
enum class Balancing { LeastLoaded, RoundRobin, Prefix };
constexpr auto names(Balancing) {
  return std::array{"least-loaded", "round-robin", "prefix"};
}

/// The last `gpus` ranks of the job, which only prefill.
struct PrefillPool {
  int gpus = 0;
  std::optional<int> tp;
  std::optional<int> pp;
  std::optional<int> ep;
};

struct LatencyTargets {
  std::optional<Seconds> ttft;
  std::optional<Seconds> time_per_token;
  double percentile = 90;
};

void describe(Keys& keys, RequestLoad& load);
void describe(Keys& keys, SchedulerSettings& scheduler);
void describe(Keys& keys, PrefillPool& pool);
void describe(Keys& keys, LatencyTargets& targets);

void check(const RequestLoad& load, Problems& problems);

}  // namespace lockstep::workloads
