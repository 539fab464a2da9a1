// The dimensions of the ways in which a layer can mix tokens, beyond ordinary attention. describe() says what
// each member means.
#pragma once

#include <optional>

namespace lockstep {
class Keys;
}

namespace lockstep::workloads {

/// Multi-head latent attention (DeepSeek-V2, arXiv 2405.04434): queries, keys and values are expanded
/// from narrow vectors, and only the narrow one is cached.
struct LatentAttention {
  int query_rank = 0;
  int kv_rank = 0;
  int rotary_dim = 0;
  int value_dim = 0;
};

/// DeepSeek-V3.2's sparse attention: a small indexer scores every key, and attention reads only the best.
struct SparseAttention {
  int keys = 0;
  int heads = 0;
  int head_dim = 0;
};

/// In Gemma 4, the layers that see the whole sequence have other heads than those with a window.
struct GlobalAttention {
  std::optional<int> kv_heads;
  std::optional<int> head_dim;
  bool values_are_keys = false;
};

/// Gated DeltaNet (Yang et al., arXiv 2412.06464), as in Qwen3-Next.
struct LinearAttention {
  int key_heads = 0;
  int value_heads = 0;
  int key_dim = 0;
  int value_dim = 0;
  int convolution = 0;
};

/// Mamba-2 (Dao and Gu, arXiv 2405.21060).
struct StateSpace {
  int heads = 0;
  int head_dim = 0;
  int state = 0;
  int groups = 0;
  int convolution = 0;
};

void describe(Keys& keys, LatentAttention& attention);
void describe(Keys& keys, SparseAttention& attention);
void describe(Keys& keys, GlobalAttention& attention);
void describe(Keys& keys, LinearAttention& attention);
void describe(Keys& keys, StateSpace& mixer);

}  // namespace lockstep::workloads
