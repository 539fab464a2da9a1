// The attention half of a layer: projections, the attention itself, and context parallelism around it.
#include <algorithm>

#include "workloads/layers/step_list.hpp"

namespace lockstep::workloads {
namespace {

using enum CollectiveKind;

/// The elements of attention's operands.
struct Operands {
  double queries = 0;
  double keys = 0;
  double values = 0;
  double outputs = 0;
};

/// What a GPU holds for its own tokens.
Operands own_operands(const Attention& shape) {
  const double tokens = static_cast<double>(shape.batch) * shape.queries;
  return {.queries = tokens * shape.heads * shape.head_dim,
          .keys = tokens * shape.kv_heads * shape.head_dim,
          .values = tokens * shape.kv_heads * shape.value_dim,
          .outputs = tokens * shape.heads * shape.value_dim};
}

/// The model's heads in a layer of one kind.
struct Heads {
  int kv_heads = 0;
  int head_dim = 0;
  int value_dim = 0;
  bool projects_values = true;
};

Heads heads_of(const Model& model, Mixer mixer) {
  const GlobalAttention own =
      mixer == Mixer::Attention ? model.global_attention.value_or(GlobalAttention{}) : GlobalAttention{};
  const int head_dim = own.head_dim.value_or(*model.head_dim);
  return {own.kv_heads.value_or(*model.kv_heads), head_dim,
          model.latent_attention ? model.latent_attention->value_dim : head_dim, !own.values_are_keys};
}

/// The shorter of two limits, of which 0 is none.
std::int64_t tighter(std::int64_t one, std::int64_t other) {
  return one == 0 || other == 0 ? one + other : std::min(one, other);
}

/// This GPU's heads and queries, against all keys.
Attention shape_of(const StepList& list, Mixer mixer, const Heads& heads) {
  const Model& model = list.model;
  const Batch& batch = list.batch;
  Attention shape = {.batch = batch.sequences,
                     .heads = model.heads / list.plan.tp,
                     // With fewer key/value heads than ranks, each rank computes a copy of one.
                     .kv_heads = divide_up(heads.kv_heads, list.plan.tp),
                     .queries = divide_up(batch.queries, list.plan.cp),
                     .keys = batch.keys,
                     .head_dim = heads.head_dim,
                     .value_dim = heads.value_dim,
                     .window = tighter(mixer == Mixer::Window ? model.window : 0,
                                       model.sparse_attention ? model.sparse_attention->keys : 0),
                     .precision = batch.narrow_attention ? Precision::Fp8 : batch.activations,
                     .cache = batch.narrow_attention ? Precision::Fp8 : batch.cache,
                     .span = tighter(mixer == Mixer::Chunked ? model.window : 0, batch.document)};
  if (batch.keys > batch.queries && !batch.decodes()) {
    // A later chunk of a prompt sees all that came before it, and on average half of itself.
    shape.causal = false;
    shape.keys -= batch.queries / 2;
  }
  if (model.latent_attention && batch.decodes()) {
    // Decoding folds the expansion into the queries and the output, and attends to the cached latents.
    shape.kv_heads = 1;
    shape.head_dim = model.latent_attention->kv_rank + model.latent_attention->rotary_dim;
    shape.value_dim = model.latent_attention->kv_rank;
  }
  return shape;
}

Cache cache_of(const StepList& list, Mixer mixer, const Heads& heads) {
  const Model& model = list.model;
  const auto& latent = model.latent_attention;
  const std::int64_t values =
      latent ? latent->kv_rank + latent->rotary_dim
             : divide_up(heads.kv_heads, list.plan.tp) * (heads.head_dim + heads.value_dim);
  const int indexed = model.sparse_attention ? model.sparse_attention->head_dim : 0;
  return {static_cast<double>(values + indexed) * element_size(list.batch.cache),
          mixer == Mixer::Window || mixer == Mixer::Chunked};
}

void add_qkv_projection(StepList& list, const Attention& shape, bool projects_values) {
  const Operands own = own_operands(shape);
  const int gates = list.model.attention_gate ? 1 : 0;
  const std::int64_t query_heads = shape.heads * (1 + gates);
  const std::int64_t all_heads = query_heads + shape.kv_heads * (projects_values ? 2 : 1);
  LayerStep& step =
      list.linear("qkv projection", {list.model.hidden, all_heads * shape.head_dim * list.plan.tp,
                                     Split::Columns, list.model.biases != Biases::None});
  step.kept = (own.queries * (1 + gates) + own.keys + own.values) * list.element;
  const double of_queries = static_cast<double>(query_heads) / all_heads;
  const double of_keys = static_cast<double>(shape.kv_heads) / all_heads;
  step.matrices = {of_queries, of_keys, projects_values ? of_keys : 0};
}

/// It scores every key with a few narrow heads, and keeps the best for each query.
void add_indexer(StepList& list, const SparseAttention& indexer, const Attention& shape) {
  const Model& model = list.model;
  const int query_rank = model.latent_attention ? model.latent_attention->query_rank : 0;
  list.linear("indexer queries",
              {query_rank > 0 ? query_rank : model.hidden, std::int64_t{indexer.heads} * indexer.head_dim});
  // With the weights and biases of a layer norm on the keys.
  list.linear("indexer keys and weights", {model.hidden, indexer.head_dim + indexer.heads}).parameters +=
      2.0 * indexer.head_dim;
  // Scores alone are the work of attention with heads of half the width.
  Attention scores = shape;
  scores.heads = divide_up(indexer.heads, list.plan.tp);
  scores.kv_heads = 1;
  scores.head_dim = scores.value_dim = divide_up(indexer.head_dim, 2);
  scores.window = 0;
  const double queries = static_cast<double>(shape.batch) * shape.queries;
  list.add({.name = "indexer scores", .work = scores});
  list.add({.name = "choose keys",
            .work = Elementwise{.forward = 2 * queries * scores.mean_keys_seen() * statistic},
            .kept = queries * shape.most_keys_seen() * statistic,
            .follows_keys = true});
}

/// Expanding a latent is cheap and its result is large, so selective recomputation covers it.
void add_latent_projections(StepList& list, const LatentAttention& latent, const Operands& own) {
  const Model& model = list.model;
  const auto expand = [&](std::string_view name, int inputs, std::int64_t outputs_per_head, double results) {
    LayerStep& step = list.linear(name, {inputs, model.heads * outputs_per_head, Split::Columns});
    step.restorable = results * list.element;
    step.rerun = Rerun::IfSelective;
    step.within(Module::LatentExpansion);
  };
  // As in Hugging Face's DeepseekV3Attention, the projections into the latents have the biases.
  list.linear("latent projection", {model.hidden, latent.query_rank + latent.kv_rank + latent.rotary_dim,
                                    Split::None, model.biases != Biases::None});
  if (latent.query_rank > 0) {
    list.norm("query latent norm", latent.query_rank, list.product_input);
  }
  const int query_inputs = latent.query_rank > 0 ? latent.query_rank : model.hidden;
  expand("query projection", query_inputs, *model.head_dim, own.queries);
  list.norm("kv latent norm", latent.kv_rank, list.product_input);
  const int expanded = *model.head_dim - latent.rotary_dim + latent.value_dim;
  expand("kv projection", latent.kv_rank, expanded, own.keys + own.values);
}

void add_head_passes(StepList& list, const Attention& shape, const Heads& heads, bool normalises) {
  const Operands own = own_operands(shape);
  const Model& model = list.model;
  const Bytes queries_and_keys = (own.queries + own.keys) * list.element;
  const Bytes all = queries_and_keys + own.values * list.element;
  // Splitting the projection's output is free, but its three gradients must be copied together.
  if (!list.batch.compiled) {
    list.add({.name = "split heads", .work = Elementwise{.backward = 2 * all}});
  }
  if (normalises) {
    const std::int64_t sets_of_weights = model.qk_norm_across_heads ? shape.heads + shape.kv_heads : 2;
    list.add({.name = "query and key norm",
              .work = Elementwise{2 * queries_and_keys, 3 * queries_and_keys},
              .parameters = static_cast<double>(sets_of_weights) * heads.head_dim,
              .kept = queries_and_keys});
  }
  if (*model.rotary) {
    LayerStep& step = list.add(
        {.name = "rotary embedding", .work = Elementwise{2 * queries_and_keys, 2 * queries_and_keys}});
    if (model.latent_attention) {
      step.within(Module::LatentExpansion);
    }
  }
  if (list.batch.narrow_attention) {
    const Bytes cast = list.element + element_size(Precision::Fp8);
    list.add({.name = "attention cast",
              .work = Elementwise{(own.queries + own.keys + own.values) * cast, own.outputs * cast}});
  }
}

/// The scores go through memory, masked ones too.
void add_unfused_core(StepList& list, const Attention& shape) {
  const auto rerunnable = [&](std::string_view name, auto work, Bytes restorable) {
    list.add({.name = name, .work = work, .restorable = restorable, .rerun = Rerun::IfSelective})
        .within(Module::CoreAttention);
  };
  const auto product = [&](std::int64_t n, std::int64_t k) {
    return Matmul{shape.queries, n, k, shape.batch * shape.heads, shape.precision, shape.precision};
  };
  const double count = static_cast<double>(shape.batch) * shape.heads * shape.queries * shape.keys;
  const Bytes scores = count * list.element;
  const Bytes mask = count * mask_element;

  rerunnable("attention scores", product(shape.keys, shape.head_dim), Bytes{});
  rerunnable("softmax", Elementwise{2 * scores, 3 * scores}, scores);
  if (list.batch.dropout) {
    rerunnable("attention dropout", Elementwise{2 * scores + mask, 2 * scores + mask}, scores + mask);
  }
  rerunnable("attention over values", product(shape.value_dim, shape.keys), Bytes{});
  const Bytes output = own_operands(shape).outputs * list.element;
  list.add({.name = "merge heads", .work = Elementwise{2 * output, 2 * output}});
}

/// A fused kernel keeps one log-sum-exp for each query, in place of its scores.
Bytes softmax_statistics(const Attention& shape) {
  return static_cast<double>(shape.batch) * shape.heads * shape.queries * statistic;
}

void add_core(StepList& list, const Attention& shape) {
  if (list.batch.fused_attention) {
    list.add({.name = "attention",
              .work = shape,
              .restorable = softmax_statistics(shape),
              .rerun = Rerun::IfSelective})
        .within(Module::CoreAttention);
  } else {
    add_unfused_core(list, shape);
  }
}

/// Ring attention (Liu et al., arXiv 2310.01889), with the tokens dealt out so that the causal mask leaves
/// every rank the same work.
void add_ring_core(StepList& list, const Attention& shape, Bytes all_keys_and_values) {
  Attention block = shape;
  block.keys = divide_up(shape.keys, list.plan.cp);
  block.window = divide_up(shape.window, list.plan.cp);
  block.span = divide_up(shape.span, list.plan.cp);
  list.add({.name = "attention",
            .work = RingAttention{block, all_keys_and_values},
            .restorable = softmax_statistics(shape),
            .rerun = Rerun::IfSelective})
      .within(Module::CoreAttention);
  // Each further block's output, or query gradient, is added to the running result.
  const Bytes merged = 3.0 * (list.plan.cp - 1) * own_operands(shape).outputs * list.element;
  list.add({.name = "merge attention blocks", .work = Elementwise{merged, merged}});
}

/// As in Llama 3. The gathered keys and values are not kept, but gathered again for the backward pass.
void add_gathered_core(StepList& list, const Attention& shape, Bytes all_keys_and_values) {
  list.exchange("keys and values", {Group::Cp, all_keys_and_values, AllGather, ReduceScatter});
  add_core(list, shape);
  list.exchange("keys and values", {Group::Cp, all_keys_and_values, std::nullopt, AllGather});
}

/// DeepSpeed-Ulysses (Jacobs et al., arXiv 2309.14509): each rank trades its tokens of all heads for all
/// tokens of some heads. If the heads do not divide evenly, the ranks with one more set the pace.
void add_all_to_all_core(StepList& list, Attention shape) {
  shape.queries *= list.plan.cp;
  shape.heads = divide_up(shape.heads, list.plan.cp);
  shape.kv_heads = divide_up(shape.kv_heads, list.plan.cp);
  const Operands operands = own_operands(shape);
  const Bytes inputs = (operands.queries + operands.keys + operands.values) * list.element;
  const Bytes output = operands.outputs * list.element;

  list.add({.name = "group by head", .work = Elementwise{2 * inputs, 2 * inputs}});
  list.exchange("queries, keys and values", {Group::Cp, inputs, AllToAll, AllToAll});
  add_core(list, shape);
  list.exchange("attention output", {Group::Cp, output, AllToAll, AllToAll});
  list.add({.name = "group by token", .work = Elementwise{2 * output, 2 * output}, .kept = output});
}

}  // namespace

void add_attention(StepList& list, bool windowed) {
  add_attention(list, windowed ? Mixer::Window : Mixer::Attention);
}

void add_attention(StepList& list, Mixer mixer) {
  const Model& model = list.model;
  const Heads heads = heads_of(model, mixer);
  const Attention shape = shape_of(list, mixer, heads);
  const Operands own = own_operands(shape);
  if (model.latent_attention) {
    add_latent_projections(list, *model.latent_attention, own);
  } else {
    add_qkv_projection(list, shape, heads.projects_values);
  }
  add_head_passes(list, shape, heads, model.qk_norm || mixer == Mixer::Cross);
  if (model.sparse_attention) {
    add_indexer(list, *model.sparse_attention, shape);
  }

  const Bytes all_keys_and_values = (own.keys + own.values) * list.plan.cp * list.element;
  if (list.plan.cp == 1) {
    add_core(list, shape);
  } else if (list.plan.cp_exchange == CpExchange::AllToAll) {
    add_all_to_all_core(list, shape);
  } else if (list.plan.cp_exchange == CpExchange::Ring && list.batch.fused_attention) {
    add_ring_core(list, shape, all_keys_and_values);
  } else {
    add_gathered_core(list, shape, all_keys_and_values);
  }

  if (model.attention_gate) {
    const Bytes output = own.outputs * list.element;
    list.add({.name = "attention gate", .work = Elementwise{3 * output, 5 * output}, .kept = output});
  }

  const bool bias = model.biases == Biases::All || model.biases == Biases::Attention;
  LayerStep& output = list.linear(
      "output projection", {std::int64_t{model.heads} * heads.value_dim, model.hidden, Split::Rows, bias});
  // Attention's output serves the projection too, unless that needs a narrower copy.
  output.kept =
      own.outputs * (list.element + (list.product_input < list.element ? list.product_input : Bytes{}));
  output.parameters += model.attention_sinks ? static_cast<double>(shape.heads) : 0;
  output.cache = cache_of(list, mixer, heads);
}

}  // namespace lockstep::workloads
