#include "sim/serving/scheduler.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace lockstep::sim {

/// Sums a pass's sequences into cohorts: one of prompts, and one of decodes on each side of the window.
class Scheduler::Builder {
 public:
  Builder(ScheduledPass& pass, int budget, int window) : pass(pass), budget(budget), window_(window) {
    pass.shape.clear();
    pass.sampled.clear();
    pass.fetched.clear();
  }

  void add(int earlier, int tokens) {
    budget -= tokens;
    ++sequences;
    if (tokens == 1 && earlier > 0) {
      Sum& decodes = decodes_[window_ > 0 && earlier >= window_ ? 1 : 0];
      ++decodes.sequences;
      decodes.tokens += earlier + 1;
    } else {
      ++prompts_.sequences;
      prompts_.tokens += tokens;
      scores_ += tokens * (earlier + tokens / 2.0);
    }
  }

  void finish() {
    if (prompts_.sequences > 0) {
      // The prompts count as equal chunks, with as many earlier tokens as leave attention's work the same.
      const std::int64_t queries = prompts_.mean();
      const double earlier =
          scores_ / static_cast<double>(prompts_.tokens) - static_cast<double>(queries) / 2;
      pass.shape.push_back({prompts_.sequences, queries, queries + std::llround(std::max(0.0, earlier))});
    }
    for (const Sum& decodes : decodes_) {
      if (decodes.sequences > 0) {
        pass.shape.push_back({decodes.sequences, 1, decodes.mean()});
      }
    }
  }

  ScheduledPass& pass;
  int budget;
  size_t sequences = 0;

 private:
  struct Sum {
    std::int64_t sequences = 0;
    std::int64_t tokens = 0;

    std::int64_t mean() const { return (tokens + sequences / 2) / sequences; }
  };

  int window_;
  Sum prompts_;
  double scores_ = 0;
  std::array<Sum, 2> decodes_;
};

Scheduler::Scheduler(const SchedulerRules& rules, const CacheLayout& layout, int segment_tokens, int stages)
    : rules_(rules), window_(layout.window), stages_(stages), cache_(layout, segment_tokens) {}

void Scheduler::enqueue(Sequence& sequence, Seconds now) {
  sequence.waiting_since = now;
  waiting_.push_back(&sequence);
}

void Scheduler::schedule(Seconds now, ScheduledPass& pass) {
  Builder builder(pass, rules_.max_batch_tokens, window_);
  if (continue_running(builder, now)) {
    admit_waiting(builder, now);
  }
  builder.finish();
}

void Scheduler::retire(Sequence& sequence) {
  running_.erase(std::ranges::find(running_, &sequence));
}

void Scheduler::release(Sequence& sequence) {
  cache_.release(sequence.holding, sequence.segments);
}

bool Scheduler::continue_running(Builder& builder, Seconds now) {
  const size_t count = running_.size();
  const size_t share = (count + stages_ - 1) / stages_;
  for (size_t index = 0; index < running_.size() && builder.budget > 0 && builder.sequences < share;
       ++index) {
    Sequence& sequence = *running_[index];
    if (sequence.is_busy) {
      continue;
    }
    const int tokens = std::min(sequence.tokens - sequence.computed, builder.budget);
    if (!make_room(index, sequence.computed + tokens, now)) {
      return false;
    }
    run(sequence, tokens, builder);
  }
  return running_.size() == count;
}

/// Preempts the newest sequences, in the end the one that asks. A busy one is first waited for.
bool Scheduler::make_room(size_t index, int tokens, Seconds now) {
  while (!cache_.grow(running_[index]->holding, tokens)) {
    Sequence& newest = *running_.back();
    if (newest.is_busy) {
      return false;
    }
    running_.pop_back();
    release(newest);
    newest.computed = 0;
    newest.waiting_since = now;
    ++newest.record->preemptions;
    waiting_.push_front(&newest);
    if (index == running_.size()) {
      return false;
    }
  }
  return true;
}

void Scheduler::admit_waiting(Builder& builder, Seconds now) {
  const int budget_at_start = builder.budget;
  while (!waiting_.empty() && builder.budget > 0 && std::ssize(running_) < rules_.max_sequences) {
    Sequence& sequence = *waiting_.front();
    // The last token is always computed, since the next is sampled from it.
    const int cached = std::min(
        sequence.is_remote ? sequence.tokens : cache_.cached_tokens(sequence.segments), sequence.tokens - 1);
    const int lacking = sequence.tokens - cached;
    // Without chunks, a prompt that exceeds the whole budget gets the next pass that has no other prompt.
    const bool is_oversized = lacking > rules_.max_batch_tokens && builder.budget == budget_at_start;
    if (!rules_.chunked_prefill && lacking > builder.budget && !is_oversized) {
      return;
    }
    const int tokens = rules_.chunked_prefill ? std::min(lacking, builder.budget) : lacking;
    const bool reserves = rules_.policy == workloads::CachePolicy::NoEvict;
    const auto holding =
        cache_.admit(sequence.segments, reserves ? sequence.last_token - 1 : cached + tokens);
    if (!holding) {
      return;
    }
    waiting_.pop_front();
    running_.push_back(&sequence);
    sequence.holding = *holding;
    sequence.computed = cached;
    sequence.record->queued += now - sequence.waiting_since;
    if (std::exchange(sequence.is_remote, false)) {
      sequence.is_busy = true;
      builder.pass.fetched.push_back(&sequence);
      continue;
    }
    if (sequence.tokens == sequence.prompt_tokens && sequence.record->preemptions == 0) {
      sequence.record->cached_tokens = cached;
    }
    run(sequence, tokens, builder);
  }
}

void Scheduler::run(Sequence& sequence, int tokens, Builder& builder) {
  builder.add(sequence.computed, tokens);
  sequence.computed += tokens;
  if (sequence.holding.segments < std::ssize(sequence.segments)) {
    cache_.share(sequence.holding, sequence.segments, sequence.computed);
  }
  if (sequence.computed == sequence.tokens) {
    sequence.is_busy = true;
    builder.pass.sampled.push_back(&sequence);
  }
}

}  // namespace lockstep::sim
