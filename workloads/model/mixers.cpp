#include "workloads/model/mixers.hpp"

#include "common/input/keys.hpp"
#include "workloads/model/model_limits.hpp"

namespace lockstep::workloads {
namespace {

using namespace model_limits;

constexpr Range head_count = between(1, most_heads);
constexpr Range head_width = between(1, widest_head);

void describe_convolution(Keys& keys, int& tokens) {
  keys.add("convolution", tokens, 4, "The number of tokens that the short convolution before the mixer reads",
           between(1, 1024));
}

}  // namespace

void describe(Keys& keys, LatentAttention& attention) {
  keys.add("query_rank", attention.query_rank, 0,
           "The width that queries are compressed to, or 0 if they are not compressed (Megatron's "
           "`--q-lora-rank`)",
           between(0, widest));
  keys.require("kv_rank", attention.kv_rank,
               "The width that keys and values are compressed to together (Megatron's `--kv-lora-rank`)",
               between(1, widest));
  keys.require("rotary_dim", attention.rotary_dim,
               "How much of `head_dim` carries the rotary position embedding. This part of a key is not "
               "compressed (Megatron's `--qk-pos-emb-head-dim`)",
               between(0, widest_head));
  keys.require("value_dim", attention.value_dim,
               "The width of each head's values (Megatron's `--v-head-dim`)", between(1, widest_head));
}

void describe(Keys& keys, SparseAttention& attention) {
  keys.require("keys", attention.keys, "The number of keys that the indexer chooses for each query",
               between(1, most_tokens));
  keys.require("heads", attention.heads, "The number of the indexer's heads", head_count);
  keys.require("head_dim", attention.head_dim, "The width of each of the indexer's heads", head_width);
}

void describe(Keys& keys, GlobalAttention& attention) {
  keys.optional("kv_heads", attention.kv_heads,
                "The number of key/value heads in those layers. The default is the model's", head_count);
  keys.optional("head_dim", attention.head_dim,
                "The width of each head in those layers. The default is the model's", head_width);
  keys.add("values_are_keys", attention.values_are_keys, false,
           "Those layers have no projection for values, and use their keys instead");
}

void describe(Keys& keys, LinearAttention& attention) {
  keys.require("key_heads", attention.key_heads, "The number of heads of queries and keys", head_count);
  keys.require("value_heads", attention.value_heads, "The number of heads of values", head_count);
  keys.require("key_dim", attention.key_dim, "The width of each head's queries and keys", head_width);
  keys.require("value_dim", attention.value_dim, "The width of each head's values", head_width);
  describe_convolution(keys, attention.convolution);
}

void describe(Keys& keys, StateSpace& mixer) {
  keys.require("heads", mixer.heads, "The number of heads (Megatron's `--mamba-num-heads`)", head_count);
  keys.require("head_dim", mixer.head_dim, "The width of each head (Megatron's `--mamba-head-dim`)",
               head_width);
  keys.require("state", mixer.state,
               "The size of the state for each channel (Megatron's `--mamba-state-dim`)", head_width);
  keys.add(
      "groups", mixer.groups, 1,
      "The number of groups of heads that share their B and C projections (Megatron's `--mamba-num-groups`)",
      head_count);
  describe_convolution(keys, mixer.convolution);
}

}  // namespace lockstep::workloads
