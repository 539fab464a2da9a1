#include "sim/serving/kv_cache.hpp"

#include <algorithm>

namespace lockstep::sim {
namespace {

std::int64_t in_whole_blocks(std::int64_t tokens) {
  constexpr int block = CacheLayout::block_tokens;
  return (tokens + block - 1) / block * block;
}

}  // namespace

Bytes CacheLayout::size_of(std::int64_t tokens) const {
  return static_cast<double>(in_whole_blocks(tokens)) * per_token +
         static_cast<double>(in_whole_blocks(std::min<std::int64_t>(tokens, window))) * per_windowed_token +
         per_sequence;
}

KvCache::KvCache(const CacheLayout& layout, int segment_tokens)
    : layout_(layout),
      segment_tokens_(segment_tokens / CacheLayout::block_tokens * CacheLayout::block_tokens),
      segment_size_(segment_tokens_ * layout.per_token),
      idle_segment_size_(segment_tokens_ * (layout.per_token + layout.per_windowed_token)) {}

int KvCache::cached_tokens(Segments prompt) const {
  const auto missing =
      std::ranges::find_if(prompt, [&](std::uint64_t name) { return !shared_.contains(name); });
  return static_cast<int>(missing - prompt.begin()) * segment_tokens_;
}

std::optional<KvCache::Holding> KvCache::admit(Segments prompt, std::int64_t tokens) {
  Holding holding{.tokens = in_whole_blocks(tokens)};
  Bytes woken;
  for (; holding.segments < std::ssize(prompt) && shared_.contains(prompt[holding.segments]);
       ++holding.segments) {
    woken += shared_.at(prompt[holding.segments]).holders == 0 ? segment_size_ : Bytes{};
  }
  holding.own = own_size(holding.segments, tokens);
  if (held_ + woken + holding.own > layout_.capacity) {
    return std::nullopt;
  }
  for (const std::uint64_t name : prompt.first(holding.segments)) {
    hold(shared_.at(name));
  }
  held_ += holding.own;
  evict_to_capacity();
  return holding;
}

bool KvCache::extend(Holding& holding, std::int64_t tokens) {
  const Bytes more = own_size(holding.segments, tokens) - holding.own;
  if (held_ + more > layout_.capacity) {
    return false;
  }
  holding.tokens = in_whole_blocks(tokens);
  holding.own += more;
  held_ += more;
  evict_to_capacity();
  return true;
}

void KvCache::share(Holding& holding, Segments prompt, std::int64_t computed) {
  while (holding.segments < std::ssize(prompt) &&
         std::int64_t{holding.segments + 1} * segment_tokens_ <= computed) {
    const auto [entry, is_new] = shared_.try_emplace(prompt[holding.segments++], Shared{.holders = 1});
    holding.own -= segment_size_;
    // Another sequence has computed it meanwhile, and one copy is enough.
    if (!is_new) {
      held_ -= segment_size_;
      hold(entry->second);
    }
  }
}

void KvCache::release(const Holding& holding, Segments prompt) {
  // A sequence's tail goes first, since it is the least likely to be shared.
  idle_.push_back({std::nullopt, holding.own});
  held_ -= holding.own;
  idle_size_ += holding.own;
  for (int index = holding.segments - 1; index >= 0; --index) {
    if (Shared& segment = shared_.at(prompt[index]); --segment.holders == 0) {
      segment.place = idle_.insert(idle_.end(), {prompt[index], idle_segment_size_});
      held_ -= segment_size_;
      idle_size_ += idle_segment_size_;
    }
  }
  evict_to_capacity();
}

Bytes KvCache::own_size(int segments, std::int64_t tokens) const {
  return layout_.size_of(tokens) - segments * segment_size_;
}

void KvCache::hold(Shared& segment) {
  if (segment.holders++ == 0) {
    idle_.erase(segment.place);
    idle_size_ -= idle_segment_size_;
    held_ += segment_size_;
  }
}

void KvCache::evict_to_capacity() {
  while (held_ + idle_size_ > layout_.capacity && !idle_.empty()) {
    Idle& oldest = idle_.front();
    const Bytes evicted =
        oldest.segment ? oldest.size : std::min(oldest.size, held_ + idle_size_ - layout_.capacity);
    idle_size_ -= evicted;
    oldest.size -= evicted;
    if (oldest.size == Bytes{}) {
      if (oldest.segment) {
        shared_.erase(*oldest.segment);
      }
      idle_.pop_front();
    }
  }
}

}  // namespace lockstep::sim
