// Resolves a model: fills in its defaults, and checks its keys against each other.
#include <fmt/core.h>

#include "workloads/model/model.hpp"
#include "workloads/model/model_limits.hpp"

namespace lockstep::workloads {
namespace {

void check_attention(const Model& model, Problems& problems) {
  if (model.heads % *model.kv_heads != 0) {
    problems.add("model.kv_heads",
                 fmt::format("{} does not divide the {} heads; each must serve the same number",
                             *model.kv_heads, model.heads));
  }
  if (model.full_attention_every > 0 && model.window == 0) {
    problems.add("model.full_attention_every",
                 fmt::format("{} needs model.window; set that, or remove this", model.full_attention_every));
  }
  if (const auto& global = model.global_attention;
      global && model.heads % global->kv_heads.value_or(1) != 0) {
    problems.add(
        "model.global_attention.kv_heads",
        fmt::format("{} does not divide the {} heads; use a divisor", *global->kv_heads, model.heads));
  }
  if (!model.latent_attention) {
    return;
  }
  if (model.latent_attention->rotary_dim > *model.head_dim) {
    problems.add("model.latent_attention.rotary_dim",
                 fmt::format("{} is more than model.head_dim {}, which includes it; raise model.head_dim",
                             model.latent_attention->rotary_dim, *model.head_dim));
  }
  if (model.global_attention) {
    problems.add("model.global_attention", "does not apply to latent attention; remove one of them");
  }
  if (*model.kv_heads != model.heads) {
    problems.add("model.kv_heads",
                 fmt::format("{} does not apply to latent attention, which has keys for all "
                             "{} heads; remove it",
                             *model.kv_heads, model.heads));
  }
}

void check_experts(const Model& model, Problems& problems) {
  const auto needs_experts = [&](const char* key, int value) {
    if (model.experts == 0 && value > 0) {
      problems.add(
          key,
          fmt::format("{} applies only to a mixture of experts; set model.experts, or remove this", value));
    }
  };
  needs_experts("model.top_k", model.top_k);
  needs_experts("model.shared_ffn", model.shared_ffn);
  needs_experts("model.dense_layers", model.dense_layers);
  needs_experts("model.expert_groups", model.expert_groups > 1 ? model.expert_groups : 0);
  if (model.experts > 0 && (model.top_k < 1 || model.top_k > model.experts)) {
    problems.add("model.top_k",
                 fmt::format("{} must be from 1 to the {} experts", model.top_k, model.experts));
  }
  if (model.dense_ffn && model.dense_layers == 0 && !model.mlps) {
    problems.add(
        "model.dense_ffn",
        fmt::format("{} applies only to leading dense layers; set model.dense_layers, or use model.ffn",
                    *model.dense_ffn));
  }
  if (model.dense_layers > model.layers) {
    problems.add("model.dense_layers", fmt::format("{} is more than the model's {} layers; lower it",
                                                   model.dense_layers, model.layers));
  }
}

void check_expert_groups(const Model& model, Problems& problems) {
  const int top_groups = model.top_groups.value_or(model.expert_groups);
  if (model.experts % model.expert_groups != 0) {
    problems.add("model.expert_groups", fmt::format("{} does not divide the {} experts; use a divisor",
                                                    model.expert_groups, model.experts));
  } else if (top_groups > model.expert_groups) {
    problems.add("model.top_groups",
                 fmt::format("{} is more than model.expert_groups {}; lower it, or set that", top_groups,
                             model.expert_groups));
  } else if (const int reachable = model.experts / model.expert_groups * top_groups;
             reachable < model.top_k && top_groups < model.expert_groups) {
    problems.add("model.top_groups",
                 fmt::format("{} leaves a token only {} experts, and model.top_k is {}; raise it", top_groups,
                             reachable, model.top_k));
  }
}

void check_ends(const Model& model, Problems& problems) {
  if (model.outputs.value_or(model.vocab) == model.vocab) {
    return;
  }
  if (model.tied_embeddings) {
    problems.add("model.tied_embeddings",
                 "needs an output for each token of the vocabulary; remove model.outputs");
  }
  if (model.mtp_layers > 0) {
    problems.add("model.mtp_layers",
                 "needs an output for each token of the vocabulary; remove model.outputs");
  }
}

/// Whether the lists can be read.
bool check_lists(const Model& model, Problems& problems) {
  const size_t before = problems.count();
  const auto check_list = [&](const char* key, const auto& list, const char* shorthand, int its_value) {
    if (list && list->empty()) {
      problems.add(key, "is empty; give the kind of at least one layer");
    } else if (list && its_value > 0) {
      problems.add(key, fmt::format("and {} both set the kinds of the layers; remove one", shorthand));
    }
  };
  check_list("model.mixers", model.mixers, "model.full_attention_every", model.full_attention_every);
  check_list("model.mlps", model.mlps, "model.dense_layers", model.dense_layers);
  return problems.count() == before;
}

void check_layer_kinds(const Model& model, Problems& problems) {
  const auto go_together = [&](int layers, const char* list, const char* entry, bool is_given,
                               const char* key) {
    if (layers > 0 && !is_given) {
      problems.add(key, fmt::format("is missing, and {} has {} layers; add it", list, entry));
    } else if (layers == 0 && is_given) {
      problems.add(key, fmt::format("applies only to {} layers, and {} has none; add them, or remove it",
                                    entry, list));
    }
  };
  go_together(count_layers(model, Mixer::Linear), "model.mixers", "linear",
              model.linear_attention.has_value(), "model.linear_attention");
  go_together(count_layers(model, Mixer::StateSpace), "model.mixers", "state-space",
              model.state_space.has_value(), "model.state_space");
  if (model.mixers) {
    go_together(count_layers(model, Mixer::Window) + count_layers(model, Mixer::Chunked), "model.mixers",
                "window or chunked", model.window > 0, "model.window");
  }
  if (model.mlps) {
    go_together(count_layers(model, FeedForward::Experts), "model.mlps", "experts", model.experts > 0,
                "model.experts");
  }
  for (int layer = 0; layer < model.layers; ++layer) {
    if (kind_of_layer(model, layer) == LayerKind{Mixer::None, FeedForward::None}) {
      problems.add("model.mlps",
                   fmt::format("leaves layer {} with neither a mixer nor an MLP; give it one", layer));
      break;
    }
  }
  if (const auto& linear = model.linear_attention; linear && linear->value_heads % linear->key_heads != 0) {
    problems.add("model.linear_attention.key_heads",
                 fmt::format("{} does not divide the {} value heads; use a divisor", linear->key_heads,
                             linear->value_heads));
  }
  if (const auto& mamba = model.state_space; mamba && mamba->heads % mamba->groups != 0) {
    problems.add("model.state_space.groups",
                 fmt::format("{} does not divide the {} heads; use a divisor", mamba->groups, mamba->heads));
  }
}

}  // namespace

void resolve(Model& model, Problems& problems) {
  const int even_share = model.hidden / model.heads;
  if (!model.head_dim && (model.hidden % model.heads != 0 || even_share > model_limits::widest_head)) {
    problems.add("model.head_dim",
                 fmt::format("does not follow from hidden {} and {} heads; give it, or change one of them",
                             model.hidden, model.heads));
  }
  model.kv_heads = model.kv_heads.value_or(model.heads);
  model.head_dim = model.head_dim.value_or(even_share);
  model.ffn = model.ffn.value_or(4 * model.hidden);
  model.rotary = model.rotary.value_or(model.mlp == Mlp::Swiglu);
  check_attention(model, problems);
  check_experts(model, problems);
  check_expert_groups(model, problems);
  check_ends(model, problems);
  if (check_lists(model, problems)) {
    check_layer_kinds(model, problems);
  }
}

}  // namespace lockstep::workloads
