// A replica's paged KV cache, in bytes of its fullest GPU. What a sequence gives up stays in place until its
// room is needed, least recently used first, so that a later prompt with the same prefix can take it back.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <unordered_map>

#include "common/units.hpp"

namespace lockstep::sim {

/// What sequences take of a cache.
struct CacheLayout {
  static constexpr int block_tokens = 16;

  Bytes capacity;
  /// In the layers that keep all tokens, and in those that keep only the last `window`.
  Bytes per_token;
  Bytes per_windowed_token;
  int window = 0;
  /// A recurrent state.
  Bytes per_sequence;

  /// Of one sequence, in whole blocks.
  Bytes size_of(std::int64_t tokens) const;
};

class KvCache {
 public:
  /// What one sequence holds.
  struct Holding {
    /// So many of its prompt's first segments are in the prefix cache, where others may hold them too.
    int segments = 0;
    /// The tokens that it has room for, those of the segments included.
    std::int64_t tokens = 0;
    /// Apart from the segments.
    Bytes own;
  };
  using Segments = std::span<const std::uint64_t>;

  KvCache(const CacheLayout& layout, int segment_tokens);

  /// The tokens at the start of a prompt that are in the cache.
  int cached_tokens(Segments prompt) const;
  /// Takes those, and room for `tokens` in all; or nothing, if that does not fit.
  std::optional<Holding> admit(Segments prompt, std::int64_t tokens);
  /// Whether the holding has room for `tokens`, or could be given it.
  bool grow(Holding& holding, std::int64_t tokens) {
    return tokens <= holding.tokens || extend(holding, tokens);
  }
  /// Puts the segments that lie within the first `computed` tokens into the prefix cache.
  void share(Holding& holding, Segments prompt, std::int64_t computed);
  void release(const Holding& holding, Segments prompt);

  /// The fraction of the capacity that sequences hold.
  double use() const { return held_ / layout_.capacity; }

 private:
  /// A segment that nobody holds, or blocks that nobody can ask for again.
  struct Idle {
    std::optional<std::uint64_t> segment;
    Bytes size;
  };
  struct Shared {
    int holders = 0;
    std::list<Idle>::iterator place;
  };

  bool extend(Holding& holding, std::int64_t tokens);
  Bytes own_size(int segments, std::int64_t tokens) const;
  void hold(Shared& segment);
  void evict_to_capacity();

  CacheLayout layout_;
  /// Only whole blocks can be shared.
  int segment_tokens_;
  Bytes segment_size_;
  /// The next prompt may end anywhere, so an idle segment also keeps the layers that have a window.
  Bytes idle_segment_size_;
  Bytes held_;
  Bytes idle_size_;
  /// The first has been idle longest.
  std::list<Idle> idle_;
  std::unordered_map<std::uint64_t, Shared> shared_;
};

}  // namespace lockstep::sim
