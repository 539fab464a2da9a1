// The model that Megatron's settings build.
#include <algorithm>
#include <cmath>

#include "analysis/imports/megatron.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

class MegatronModel {
 public:
  MegatronModel(const FrameworkSettings& settings, Draft& draft) : settings_(settings), draft_(draft) {}

  void read() {
    need("layers", [&] {
      return hybrid().empty() ? settings_.integer(first_of("num_layers", "encoder_num_layers"))
                              : hybrid().size();
    });
    copy("hidden", "hidden_size");
    copy("heads", "num_attention_heads");
    need("vocab", [&] { return vocabulary(); });
    read_attention();
    read_feed_forward();
    read_other_mixers();
    need("tied_embeddings", [&] { return !settings_.flag("untie_embeddings_and_output_weights"); });
    need("rotary", [&] { return positions() == "rope" || positions() == "yarn" || positions() == "mrope"; });
    need("learned_positions", [&] {
      return positions() == "learned_absolute" ? settings_.integer("max_position_embeddings") : 0;
    });
    need("biases", [&] {
      return settings_.flag("add_bias_linear", true) ? "all"
             : settings_.flag("add_qkv_bias")        ? "qkv"
                                                     : "none";
    });
    need("norm_biases", [&] { return settings_.word("normalization") != "rmsnorm"; });
    need("mtp_layers", [&] { return nonzero("mtp_num_layers"); });
  }

 private:
  void need(const std::string& key, const Draft::Fact& fact) { draft_.need("model." + key, fact); }

  void copy(const std::string& key, const std::string& name, std::optional<int> usual = {}) {
    need(key, [&] { return settings_.integer(name, usual); });
  }

  int own(const std::string& key) const { return draft_.integer("model." + key); }

  Json nonzero(const std::string& name) const {
    return only_if(settings_.integer(name, 0, 0) > 0, settings_.integer(name, 0, 0));
  }

  std::string first_of(const std::string& name, const std::string& older) const {
    return settings_.has(name) || !settings_.has(older) ? name : older;
  }

  bool selects(const std::string& key, const std::function<bool()>& condition) {
    return draft_.depends_on("model." + key, condition);
  }

  std::string positions() const {
    return settings_.flag("use_rotary_position_embeddings")
               ? "rope"
               : settings_.word("position_embedding_type", "learned_absolute");
  }

  int vocabulary() const {
    constexpr int of_gpt2 = 50257;
    const std::string name = first_of("vocab_size", "padded_vocab_size");
    if (!settings_.has(name) && settings_.word("tokenizer_type", "GPT2BPETokenizer") != "gpt2bpetokenizer") {
      throw Unknown{"the size of the vocabulary is in the tokenizer's files, and in the run's log"};
    }
    return settings_.integer(name, of_gpt2);
  }

  /// A letter for each layer of a model whose layers are a mixer or an MLP alone.
  std::string hybrid() const {
    std::string pattern = settings_.text(first_of("hybrid_layer_pattern", "hybrid_override_pattern"));
    pattern.erase(std::min(pattern.find('/'), pattern.size()));
    std::erase(pattern, '|');
    return pattern;
  }

  Json hybrid_kinds(const Json& kind_of_letter) const {
    Json kinds;
    for (const char letter : hybrid()) {
      if (std::string_view("M*-EG").find(letter) == std::string_view::npos) {
        settings_.refuse(first_of("hybrid_layer_pattern", "hybrid_override_pattern"),
                         "has letters other than M, G, *, - and E");
      }
      kinds.push_back(kind_of_letter.value(std::string(1, letter), "none"));
    }
    return kinds;
  }

  /// For each layer, 1 or 0. The setting is such a list, or a period: `is_one` tells from the layer's index.
  std::vector<int> by_layer(const std::string& name, bool (*is_one)(int layer, int period)) const {
    if (settings_.has(name) && !parse_number(settings_.text(name))) {
      std::vector<int> pattern = megatron_pattern(settings_, name);
      if (std::ssize(pattern) != own("layers")) {
        settings_.refuse(name, "does not have one entry for each layer");
      }
      return pattern;
    }
    std::vector<int> pattern(std::min(own("layers"), 1 << 16));
    for (int layer = 0; layer < std::ssize(pattern); ++layer) {
      pattern[layer] = is_one(layer, settings_.integer(name, 1)) ? 1 : 0;
    }
    return pattern;
  }

  /// The shortest list that repeats to the pattern.
  static Json repeating(const std::vector<int>& pattern, const char* if_one, const char* if_zero) {
    Json kinds;
    for (auto next = pattern.begin(); kinds.empty() || !std::equal(next, pattern.end(), pattern.begin());
         ++next) {
      kinds.push_back(*next == 1 ? if_one : if_zero);
    }
    return kinds;
  }

  static bool is_not_last_of_period(int layer, int period) { return (layer + 1) % period != 0; }

  void read_attention() {
    const bool is_latent =
        selects("latent_attention", [&] { return settings_.flag("multi_latent_attention"); });
    need("kv_heads", [&] {
      return settings_.flag("group_query_attention") && !is_latent ? settings_.integer("num_query_groups", 1)
                                                                   : own("heads");
    });
    need("head_dim", [&] {
      return is_latent ? settings_.integer("qk_head_dim", 128) +
                             static_cast<double>(settings_.integer("qk_pos_emb_head_dim", 64))
                       : settings_.integer("kv_channels", own("hidden") / own("heads"));
    });
    // Under latent attention this setting normalises the latents, which Lockstep always does.
    need("qk_norm",
         [&] { return (settings_.flag("qk_layernorm") || settings_.flag("qk_l2_norm")) && !is_latent; });
    need("attention_gate", [&] { return only_if(settings_.flag("attention_output_gate"), true); });
    need("attention_sinks", [&] { return only_if(settings_.word("softmax_type") == "learnable", true); });
    if (is_latent) {
      need("latent_attention.query_rank", [&] { return settings_.integer("q_lora_rank", 0); });
      copy("latent_attention.kv_rank", "kv_lora_rank", 32);
      copy("latent_attention.rotary_dim", "qk_pos_emb_head_dim", 64);
      copy("latent_attention.value_dim", "v_head_dim", 128);
    }
    need("window", [&] {
      const std::vector<std::string> sides = settings_.items("window_size");
      return sides.empty() ? Json() : only_if(parse_number(sides[0]) != -1, parse_value(sides[0]));
    });
    if (const std::string skips = "window_attn_skip_freq";
        draft_.exceeds("model.window", 0) && settings_.has(skips)) {
      need("mixers",
           [&] { return repeating(by_layer(skips, is_not_last_of_period), "window", "attention"); });
    }
  }

  int dense_width() const {
    // A gated MLP is two thirds as wide, so that it has as many weights.
    const double hidden = own("hidden");
    const double usual = settings_.flag("swiglu") ? std::floor(4 * hidden * 2 / 3 / 64) * 64 : 4 * hidden;
    return settings_.integer("ffn_hidden_size", static_cast<int>(std::min(usual, 1e9)));
  }

  void read_feed_forward() {
    need("mlp",
         [&] { return settings_.flag("swiglu") || settings_.flag("quick_geglu") ? "swiglu" : "gelu"; });
    need("experts", [&] { return nonzero("num_experts"); });
    if (!draft_.exceeds("model.experts", 0)) {
      need("ffn", [&] { return dense_width(); });
      return;
    }
    need("ffn", [&] {
      return settings_.has("moe_ffn_hidden_size") ? settings_.integer("moe_ffn_hidden_size") : dense_width();
    });
    copy("top_k", "moe_router_topk", 2);
    need("shared_ffn", [&] { return nonzero("moe_shared_expert_intermediate_size"); });
    need("shared_gate", [&] { return only_if(settings_.flag("moe_shared_expert_gate"), true); });
    need("router_bias", [&] { return only_if(settings_.flag("add_bias_linear", true), true); });
    if (settings_.has("moe_router_group_topk")) {
      copy("expert_groups", "moe_router_num_groups");
      copy("top_groups", "moe_router_group_topk");
    }
    need("mlps", [&] { return hybrid().empty() ? layers_with_experts() : Json(); });
  }

  /// Null if they are all but some leading layers, whose number is then stated.
  Json layers_with_experts() {
    const std::vector<int> routes =
        by_layer("moe_layer_freq", [](int layer, int period) { return layer % period == 0; });
    const auto dense = std::ranges::count(routes, 0);
    draft_.state("model.dense_ffn", dense > 0 ? Json(dense_width()) : Json());
    draft_.state("model.dense_layers", only_if(dense > 0 && std::ranges::is_sorted(routes), dense));
    return only_if(!std::ranges::is_sorted(routes), repeating(routes, "experts", "dense"));
  }

  void read_other_mixers() {
    const auto has_variant = [&](const char* name) {
      return settings_.word("experimental_attention_variant") == name;
    };
    const auto has_letter = [&](char letter) { return hybrid().find(letter) != std::string::npos; };
    if (selects("sparse_attention", [&] { return has_variant("dsa"); })) {
      copy("sparse_attention.keys", "dsa_indexer_topk");
      copy("sparse_attention.heads", "dsa_indexer_n_heads");
      copy("sparse_attention.head_dim", "dsa_indexer_head_dim");
    }
    if (selects("linear_attention", [&] { return has_variant("gated_delta_net") || has_letter('G'); })) {
      copy("linear_attention.key_heads", "linear_num_key_heads", 16);
      copy("linear_attention.value_heads", "linear_num_value_heads", 32);
      copy("linear_attention.key_dim", "linear_key_head_dim", 128);
      copy("linear_attention.value_dim", "linear_value_head_dim", 128);
      copy("linear_attention.convolution", "linear_conv_kernel_dim", 4);
      need("mixers", [&] {
        return has_letter('G') ? Json()
                               : repeating(by_layer("linear_attention_freq", is_not_last_of_period), "linear",
                                           "attention");
      });
    }
    if (selects("state_space", [&] { return has_letter('M'); })) {
      copy("state_space.head_dim", "mamba_head_dim", 64);
      need("state_space.heads", [&] {
        return settings_.integer("mamba_num_heads", own("hidden") / own("state_space.head_dim") * 2);
      });
      copy("state_space.state", "mamba_state_dim", 128);
      copy("state_space.groups", "mamba_num_groups", 8);
    }
    if (selects("mixers", [&] { return !hybrid().empty(); })) {
      need("mixers", [&] {
        return hybrid_kinds({{"M", "state-space"}, {"G", "linear"}, {"*", "attention"}});
      });
      need("mlps", [&] { return hybrid_kinds({{"-", "dense"}, {"E", "experts"}}); });
      need("dense_ffn", [&] {
        return draft_.exceeds("model.experts", 0) && has_letter('-') ? Json(dense_width()) : Json();
      });
    }
  }

  const FrameworkSettings& settings_;
  Draft& draft_;
};

}  // namespace

void read_megatron_model(const FrameworkSettings& settings, Draft& draft) {
  MegatronModel(settings, draft).read();
}

}  // namespace lockstep::analysis
