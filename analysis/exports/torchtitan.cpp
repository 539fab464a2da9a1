// The settings of torchtitan 0.2.2.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/exports/writers.hpp"
#include "analysis/imports/frameworks.hpp"
#include "common/text.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::analysis {

namespace {

/// By table, such as "training".
using Tables = Json;

void add_flavor(const workloads::Model& model, Tables& tables) {
  std::vector<std::string> known;
  for (const auto& flavor : torchtitan_flavors().items()) {
    auto built = read_keys<workloads::Model>(flavor.value(), "model");
    Problems none;
    resolve(built, none);
    if (plain_model(built) == plain_model(model)) {
      tables["model"] = {{"name", split(flavor.key(), '/').front()},
                         {"flavor", split(flavor.key(), '/').back()}};
      return;
    }
    known.push_back(flavor.key());
  }
  throw InputError(
      "model: torchtitan's settings can only name one of its built-in models, and none has these dimensions; "
      "it has " +
      join(known));
}

/// Each family of models has code of its own, which may lack a kind of parallelism.
void check_family(const std::string& family, const workloads::Plan& plan,
                  const workloads::Training& training) {
  Problems problems;
  const auto refuse = [&](bool applies, const char* key, const std::vector<std::string>& families) {
    if (applies && std::ranges::count(families, family) > 0) {
      problems.add(key, fmt::format("torchtitan's {} does not have this; leave it out", family));
    }
  };
  refuse(plan.pp > 1, "plan.pp", {"qwen3", "gpt_oss"});
  refuse(plan.cp > 1, "plan.cp", {"deepseek_v3", "llama4", "gpt_oss"});
  refuse(plan.ep > 1 && plan.expert_dispatch == workloads::ExpertDispatch::DeepEp, "plan.expert_dispatch",
         {"qwen3", "gpt_oss"});
  refuse(
      plan.tp > 1 && training.precision == Precision::Fp8 && training.scaling == workloads::Scaling::Tensor,
      "plan.tp", {"deepseek_v3"});
  problems.throw_if_any("torchtitan cannot launch this job");
}

/// The modules of each chunk.
Json modules_of_chunks(const std::vector<int>& layers) {
  Json chunks;
  for (int layer = 0; const int count : layers) {
    chunks.push_back(chunks.empty() ? Json::array({"tok_embeddings"}) : Json::array());
    std::generate_n(std::back_inserter(chunks.back()), count,
                    [&] { return fmt::format("layers.{}", layer++); });
  }
  chunks.back().insert(chunks.back().end(), {"norm", "output"});
  return chunks;
}

void add_pipeline(const workloads::Model& model, const workloads::Plan& plan, Json& table) {
  using enum workloads::Schedule;
  const bool loops = plan.virtual_stages > 1;
  const std::map<workloads::Schedule, const char*> schedules = {
      {Gpipe, loops ? "LoopedBFS" : "GPipe"},
      {OneForwardOneBackward, loops ? "Interleaved1F1B" : "1F1B"},
      {ZeroBubble, "InterleavedZeroBubble"},
      {ZeroBubbleV, "ZBVZeroBubble"},
      {DualPipeV, "DualPipeV"}};
  table["pipeline_parallel_schedule"] = schedules.at(plan.schedule);
  table["pipeline_parallel_microbatch_size"] = plan.micro_batch;
  if (plan.schedule == DualPipeV && plan.ep > 1) {
    table["pipeline_parallel_expert_parallel_overlap"] = plan.overlaps_experts();
  }
  const std::vector<int> layers = layers_of_each_chunk(model, plan);
  if (plan.virtual_stages > 2 || layers != torchtitan_layers(model.layers, plan.pp * plan.virtual_stages)) {
    table["module_fqns_per_model_part"] = modules_of_chunks(layers);
  }
}

void add_parallelism(const workloads::Model& model, const workloads::Plan& plan, Json& table) {
  const int shards = plan.zero == 0 ? 1 : plan.shard_group.value_or(*plan.dp * plan.cp) / plan.cp;
  table = {{"data_parallel_replicate_degree", *plan.dp / shards},
           {"data_parallel_shard_degree", shards},
           {"fsdp_reshard_after_forward", plan.reshard_after_forward ? "always" : "never"},
           {"tensor_parallel_degree", plan.tp},
           {"enable_async_tensor_parallel", plan.tp > 1 && plan.tp_overlap},
           {"context_parallel_degree", plan.cp}};
  if (plan.cp > 1) {
    table["context_parallel_rotate_method"] =
        plan.cp_exchange == workloads::CpExchange::Ring ? "alltoall" : "allgather";
  }
  if (plan.ep > 1) {
    table["expert_parallel_degree"] = plan.ep;
    table["expert_tensor_parallel_degree"] = plan.expert_slices();
    table["expert_parallel_comm_backend"] =
        plan.expert_dispatch == workloads::ExpertDispatch::DeepEp ? "deepep" : "standard";
  }
  table["pipeline_parallel_degree"] = plan.pp;
  if (plan.pp > 1) {
    add_pipeline(model, plan, table);
  }
}

void add_checkpointing(const workloads::Model& model, const workloads::Plan& plan, Json& table) {
  const double in_chunk = static_cast<double>(model.layers) / plan.pp / plan.virtual_stages;
  table["mode"] = name_of(plan.recompute);
  if (plan.recompute == workloads::Recompute::Selective) {
    table["selective_ac_option"] = "op";
  } else if (plan.recompute == workloads::Recompute::Full &&
             plan.recompute_layers.value_or(model.layers) < in_chunk) {
    // It recomputes every n-th layer. Rounding down keeps the job in memory.
    table = {{"mode", "selective"},
             {"selective_ac_option",
              fmt::format("{:.0f}", std::floor(in_chunk / std::max(1, *plan.recompute_layers)))}};
  }
}

void add_training(const workloads::Plan& plan, const workloads::Training& training, Tables& tables) {
  constexpr double trial_steps = 50;
  tables["training"] = {
      {"local_batch_size", plan.pp > 1 ? training.global_batch / *plan.dp : plan.micro_batch},
      {"global_batch_size", training.global_batch},
      {"seq_len", training.seq_len},
      {"steps",
       std::llround(std::min(
           1e9, training.tokens ? std::ceil(*training.tokens / training.tokens_per_step()) : trial_steps))},
      {"mixed_precision_param", training.precision == Precision::Fp32 ? "float32" : "bfloat16"},
      {"enable_cpu_offload", plan.offload_optimizer}};
  tables["compile"] = {{"enable", training.compiled}};
  if (training.precision != Precision::Fp8) {
    return;
  }
  const std::string converter =
      training.scaling == workloads::Scaling::Mx ? "quantize.linear.mx" : "quantize.linear.float8";
  tables["model"]["converters"] = {converter};
  tables[converter]["filter_fqns"] = {"output"};
  if (training.scaling == workloads::Scaling::Block) {
    tables[converter]["recipe_name"] = "rowwise";
  } else if (training.scaling == workloads::Scaling::Tensor) {
    tables[converter]["enable_fsdp_float8_all_gather"] = training.narrow_weights;
  }
}

}  // namespace

std::string write_torchtitan(const Scenario& scenario, Draft& read_back) {
  Tables tables;
  add_flavor(*scenario.model, tables);
  check_family(tables["model"]["name"], scenario.plan, *scenario.training);
  add_training(scenario.plan, *scenario.training, tables);
  add_parallelism(*scenario.model, scenario.plan, tables["parallelism"]);
  add_checkpointing(*scenario.model, scenario.plan, tables["activation_checkpoint"]);
  std::string text =
      fmt::format("# For torchtitan 0.2 on {} GPUs. Add your own tokenizer, data and learning rate.\n",
                  scenario.cluster.gpus);
  // TOML spells these values as JSON does.
  for (const auto& table : tables.items()) {
    text += fmt::format("\n[{}]\n", table.key());
    for (const auto& setting : table.value().items()) {
      text += fmt::format("{} = {}\n", setting.key(), setting.value().dump());
    }
  }
  read_torchtitan({"the settings", parse_toml(text, "the settings")}, read_back);
  return text;
}

}  // namespace lockstep::analysis
