#include "sim/serving/server.hpp"

#include <algorithm>
#include <deque>
#include <stdexcept>

#include "sim/flows/agenda.hpp"
#include "sim/serving/router.hpp"

namespace lockstep::sim {
namespace {

/// Replicas that run their passes together; usually just one.
struct Crew {
  const ReplicaPool* pool = nullptr;
  PoolTally* tally = nullptr;
  /// Its first replica, among those of its pool and among all.
  int first_in_pool = 0;
  int first = 0;
  std::vector<Seconds> stage_free_at;
  /// A ring with a place for each stage, and in each place a pass for each replica.
  std::vector<std::vector<ScheduledPass>> passes;
  size_t started = 0;
  size_t ended = 0;
  bool is_due = false;
};

void add_pass(PoolTally& tally, const workloads::ForwardPass& shape, Seconds busy, double cache_use) {
  tally.passes += shape.empty() ? 0 : 1;
  tally.busy += busy;
  tally.cache_use += busy * cache_use;
  tally.peak_cache_use = std::max(tally.peak_cache_use, cache_use);
  for (const workloads::Cohort& cohort : shape) {
    PoolTally::Cohorts& sum = cohort.decodes() ? tally.decodes : tally.prompts;
    const auto sequences = static_cast<double>(cohort.sequences);
    sum.count += 1;
    sum.sequences += sequences;
    sum.queries += sequences * static_cast<double>(cohort.queries);
    sum.keys += sequences * static_cast<double>(cohort.keys);
  }
}

class RequestLoop {
 public:
  RequestLoop(const Server& server, const workloads::RequestStream& stream, const ServiceOptions& options)
      : server_(server),
        stream_(stream),
        options_(options),
        decoding_(stream.requests.size()),
        prefilling_(server.prefill ? stream.requests.size() : 0),
        decode_router_(server.prefill && server.router == workloads::Balancing::Prefix
                           ? workloads::Balancing::LeastLoaded
                           : server.router,
                       server.decode.replicas),
        prefill_router_(server.router, server.prefill ? server.prefill->replicas : 0) {
    service_.requests.resize(stream.requests.size());
    add_replicas(server.decode, service_.decode);
    if (server.prefill) {
      add_replicas(*server.prefill, service_.prefill);
    }
    link_free_at_.resize(schedulers_.size());
    is_recorded_.resize(schedulers_.size());
    for (const int replica : options.recorded_replicas) {
      is_recorded_.at(replica) = true;
    }
  }

  Service run() && {
    const size_t count = stream_.requests.size();
    const size_t unprompted = stream_.concurrency ? std::min<size_t>(count, *stream_.concurrency) : count;
    while (sent_ < unprompted) {
      send(stream_.requests[sent_].time);
    }
    // Requests that arrive at the time of another event come first, so that a pass sees all of them.
    for (size_t arrived = 0; arrived < sent_ || !agenda_.empty();) {
      const Seconds arrival =
          arrived < sent_ ? service_.requests[arrived].sent + server_.request_overhead : Seconds{};
      if (arrived < sent_ && (agenda_.empty() || arrival.value <= agenda_.next_time())) {
        now_ = arrival;
        receive(arrived++);
      } else {
        now_ = {agenda_.next_time()};
        agenda_.take_next()();
      }
    }
    if (answered_ < count) {
      throw std::logic_error("the server stopped with requests unanswered");
    }
    return std::move(service_);
  }

 private:
  void add_replicas(const ReplicaPool& pool, PoolTally& tally) {
    for (int replica = 0; replica < pool.replicas; ++replica) {
      if (replica % pool.in_step == 0) {
        crews_.push_back({&pool, &tally, replica, static_cast<int>(schedulers_.size()),
                          std::vector<Seconds>(pool.stages),
                          std::vector(pool.stages, std::vector<ScheduledPass>(pool.in_step))});
      }
      crew_of_replica_.push_back(&crews_.back());
      schedulers_.emplace_back(pool.rules, pool.cache, stream_.segment_tokens, pool.stages);
    }
  }

  void send(Seconds time) { service_.requests[sent_++].sent = time; }

  size_t index_of(const Sequence& sequence) const { return sequence.record - service_.requests.data(); }
  bool only_prefills(int replica) const { return replica >= server_.decode.replicas; }

  void receive(size_t index) {
    const workloads::SentRequest& request = stream_.requests[index];
    const ReplicaPool& pool = server_.prefill ? *server_.prefill : server_.decode;
    Sequence& sequence = (server_.prefill ? prefilling_ : decoding_)[index];
    sequence = {.tokens = request.input_tokens,
                .last_token = request.input_tokens + (server_.prefill ? 1 : request.output_tokens),
                .segments = pool.rules.prefix_cache ? request.segments : KvCache::Segments{},
                .prompt_tokens = request.input_tokens,
                .record = &service_.requests[index]};
    route(sequence, server_.prefill.has_value());
  }

  void route(Sequence& sequence, bool to_prefill) {
    const int first = to_prefill ? server_.decode.replicas : 0;
    RequestRouter& router = to_prefill ? prefill_router_ : decode_router_;
    sequence.replica = first + router.assign(sequence, std::span(schedulers_).subspan(first));
    schedulers_[sequence.replica].enqueue(sequence, now_);
    wake(*crew_of_replica_[sequence.replica]);
  }

  /// Has the crew look for work as soon as its first stage is free.
  void wake(Crew& crew) {
    if (!crew.is_due && crew.started - crew.ended < crew.passes.size()) {
      crew.is_due = true;
      agenda_.add(std::max(now_, crew.stage_free_at.front()).value, [this, &crew] { start_pass(crew); });
    }
  }

  void start_pass(Crew& crew) {
    crew.is_due = false;
    std::vector<ScheduledPass>& passes = crew.passes[crew.started % crew.passes.size()];
    bool has_work = false;
    for (int member = 0; member < std::ssize(passes); ++member) {
      schedulers_[crew.first + member].schedule(now_, passes[member]);
      for (Sequence* sequence : passes[member].fetched) {
        fetch_cache(*sequence);
      }
      has_work = has_work || !passes[member].shape.empty();
    }
    if (has_work) {
      ++crew.started;
      agenda_.add(run_stages(crew, passes).value, [this, &crew] { end_pass(crew); });
      wake(crew);
    }
  }

  /// Returns when the last stage ends.
  Seconds run_stages(Crew& crew, const std::vector<ScheduledPass>& passes) {
    const int stages = crew.pool->stages;
    stage_times_.assign(stages, {});
    crew.pool->time_pass(crew.first_in_pool, passes, stage_times_);
    Seconds ready = now_;
    Seconds busy;
    for (int stage = 0; stage < stages; ++stage) {
      const Seconds start = std::max(ready, crew.stage_free_at[stage]);
      crew.stage_free_at[stage] = start + stage_times_[stage].busy;
      ready = crew.stage_free_at[stage] + stage_times_[stage].handover;
      busy += stage_times_[stage].busy / stages;
      for (int member = 0; member < std::ssize(passes); ++member) {
        const Scheduler& scheduler = schedulers_[crew.first + member];
        if (is_recorded_[crew.first + member] && service_.passes.size() < options_.most_records) {
          service_.passes.push_back({crew.first + member, stage, start, crew.stage_free_at[stage],
                                     passes[member].shape, static_cast<int>(scheduler.waiting()),
                                     scheduler.cache().use()});
        }
      }
    }
    for (int member = 0; member < std::ssize(passes); ++member) {
      add_pass(*crew.tally, passes[member].shape, busy, schedulers_[crew.first + member].cache().use());
    }
    return crew.stage_free_at.back();
  }

  void end_pass(Crew& crew) {
    for (const ScheduledPass& pass : crew.passes[crew.ended++ % crew.passes.size()]) {
      for (Sequence* sequence : pass.sampled) {
        sequence->is_busy = false;
        if (sequence->tokens++ == sequence->prompt_tokens) {
          sequence->record->first_token = now_;
        }
        if (sequence->tokens == sequence->last_token) {
          leave(*sequence);
        }
      }
    }
    wake(crew);
  }

  void leave(Sequence& sequence) {
    const workloads::SentRequest& request = stream_.requests[index_of(sequence)];
    const bool was_prefill = only_prefills(sequence.replica);
    schedulers_[sequence.replica].retire(sequence);
    (was_prefill ? prefill_router_ : decode_router_)
        .forget(sequence, sequence.replica - (was_prefill ? server_.decode.replicas : 0));
    if (was_prefill && request.output_tokens > 1) {
      Sequence& rest = decoding_[index_of(sequence)];
      rest = {.tokens = sequence.tokens,
              .last_token = request.input_tokens + request.output_tokens,
              .is_remote = true,
              .prompt_tokens = request.input_tokens,
              .record = sequence.record};
      route(rest, false);
      return;
    }
    schedulers_[sequence.replica].release(sequence);
    sequence.record->replica = sequence.replica;
    sequence.record->finished = service_.duration = now_;
    if (sent_ < stream_.requests.size()) {
      send(now_);
    }
    ++answered_;
    meter_.add();
  }

  /// Only this request waits for it. The prefill replica keeps its copy until the transfer has ended.
  void fetch_cache(Sequence& sequence) {
    const int from = prefilling_[index_of(sequence)].replica;
    const Seconds start = std::max({now_, link_free_at_[from], link_free_at_[sequence.replica]});
    const Seconds end = start + server_.transfer_time(from - server_.decode.replicas, sequence.replica,
                                                      sequence.prompt_tokens);
    link_free_at_[from] = link_free_at_[sequence.replica] = end;
    sequence.record->transfer = end - now_;
    agenda_.add(end.value, [this, &sequence] {
      Sequence& source = prefilling_[index_of(sequence)];
      schedulers_[source.replica].release(source);
      sequence.is_busy = false;
      wake(*crew_of_replica_[source.replica]);
      wake(*crew_of_replica_[sequence.replica]);
    });
  }

  const Server& server_;
  const workloads::RequestStream& stream_;
  const ServiceOptions& options_;
  /// A place for each request.
  std::vector<Sequence> decoding_;
  std::vector<Sequence> prefilling_;
  RequestRouter decode_router_;
  RequestRouter prefill_router_;
  /// These four have an entry for each replica.
  std::vector<Scheduler> schedulers_;
  std::vector<Crew*> crew_of_replica_;
  std::vector<Seconds> link_free_at_;
  std::vector<bool> is_recorded_;
  std::deque<Crew> crews_;

  Agenda agenda_;
  Seconds now_;
  size_t sent_ = 0;
  size_t answered_ = 0;
  Meter meter_{options_.progress, stream_.requests.size()};
  std::vector<StageTime> stage_times_;
  Service service_;
};

}  // namespace

Service serve(const Server& server, const workloads::RequestStream& stream, const ServiceOptions& options) {
  return RequestLoop(server, stream, options).run();
}

}  // namespace lockstep::sim
