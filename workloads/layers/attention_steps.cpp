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

/// This GPU's heads and queries, against all keys.
Attention shape_of(const StepList& list, bool windowed) {
  const Model& model = list.model;
  Attention shape = {
      .batch = list.batch.sequences,
      .heads = model.heads / list.plan.tp,
      // With fewer key/value heads than ranks, each rank computes a copy of one.
      .kv_heads = divide_up(*model.kv_heads, list.plan.tp),
      .queries = divide_up(list.batch.queries, list.plan.cp),
      .keys = list.batch.keys,
      .head_dim = *model.head_dim,
      .value_dim = model.latent_attention ? model.latent_attention->value_dim : *model.head_dim,
      .window = windowed ? model.window : 0,
      .precision = list.batch.activations,
      .cache = list.batch.cache};
  if (model.latent_attention && list.batch.keys > list.batch.queries) {
    // Decoding folds the expansion into the queries and the output, and attends to the cached latents.
    shape.kv_heads = 1;
    shape.head_dim = model.latent_attention->kv_rank + model.latent_attention->rotary_dim;
    shape.value_dim = model.latent_attention->kv_rank;
  }
  return shape;
}

void add_qkv_projection(StepList& list, const Attention& shape) {
  const Operands own = own_operands(shape);
  const std::int64_t outputs = (shape.heads + 2 * shape.kv_heads) * shape.head_dim * list.plan.tp;
  list.linear("qkv projection",
              {list.model.hidden, outputs, Split::Columns, list.model.biases != Biases::None})
      .kept = (own.queries + own.keys + own.values) * list.element;
}

/// Expanding a latent is cheap and its result is large, so selective recomputation covers it.
void add_latent_projections(StepList& list, const LatentAttention& latent, const Operands& own) {
  const Model& model = list.model;
  const auto expand = [&](std::string_view name, int inputs, std::int64_t outputs_per_head, double results) {
    LayerStep& step = list.linear(name, {inputs, model.heads * outputs_per_head, Split::Columns});
    step.restorable = results * list.element;
    step.rerun = Rerun::IfSelective;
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

void add_head_passes(StepList& list, const Operands& own) {
  const Bytes queries_and_keys = (own.queries + own.keys) * list.element;
  // Splitting the projection's output is free, but its three gradients must be copied together.
  list.add({.name = "split heads",
            .work = Elementwise{.backward = 2 * (queries_and_keys + own.values * list.element)}});
  if (list.model.qk_norm) {
    list.add({.name = "query and key norm",
              .work = Elementwise{2 * queries_and_keys, 3 * queries_and_keys},
              .parameters = 2.0 * *list.model.head_dim,
              .kept = queries_and_keys});
  }
  if (*list.model.rotary) {
    list.add({.name = "rotary embedding", .work = Elementwise{2 * queries_and_keys, 2 * queries_and_keys}});
  }
}

/// The scores go through memory, masked ones too.
void add_unfused_core(StepList& list, const Attention& shape) {
  const auto rerunnable = [&](std::string_view name, auto work, Bytes restorable) {
    list.add({.name = name, .work = work, .restorable = restorable, .rerun = Rerun::IfSelective});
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
              .rerun = Rerun::IfSelective});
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
  list.add({.name = "attention",
            .work = RingAttention{block, all_keys_and_values},
            .restorable = softmax_statistics(shape),
            .rerun = Rerun::IfSelective});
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
/// tokens of some heads.
void add_all_to_all_core(StepList& list, Attention shape) {
  shape.queries *= list.plan.cp;
  shape.heads /= list.plan.cp;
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
  const Model& model = list.model;
  const Attention shape = shape_of(list, windowed);
  const Operands own = own_operands(shape);
  if (model.latent_attention) {
    add_latent_projections(list, *model.latent_attention, own);
  } else {
    add_qkv_projection(list, shape);
  }
  add_head_passes(list, own);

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

  const std::int64_t value_dim = model.latent_attention ? model.latent_attention->value_dim : *model.head_dim;
  // Attention's output serves the projection too, unless that needs a narrower copy.
  const Bytes kept = list.element + (list.product_input < list.element ? list.product_input : Bytes{});
  list.linear("output projection",
              {model.heads * value_dim, model.hidden, Split::Rows, model.biases == Biases::All})
      .kept = own.outputs * kept;
}

}  // namespace lockstep::workloads
