// A plan: how a model and its batch are spread over GPUs.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/kernel.hpp"
#include "common/units.hpp"
#include "workloads/model/model.hpp"

namespace lockstep::workloads {

enum class Schedule {
  Gpipe,
  OneForwardOneBackward,
  ZeroBubble,
  ZeroBubble2p,
  ZeroBubbleV,
  DualPipe,
  DualPipeV
};
constexpr auto names(Schedule) {
  return std::array{"gpipe",         "1f1b",     "zero-bubble", "zero-bubble-2p",
                    "zero-bubble-v", "dualpipe", "dualpipe-v"};
}

enum class Recompute { None, Selective, Full };
constexpr auto names(Recompute) {
  return std::array{"none", "selective", "full"};
}

/// What selective recomputation can cover, by Megatron's names. `PerOp` is torchtitan's rule instead.
enum class Module {
  CoreAttention,
  Norms,
  ExpertActivation,
  LatentExpansion,
  Mlp,
  SharedExperts,
  Experts,
  PerOp
};
constexpr auto names(Module) {
  return std::array{"core_attn", "layernorm",      "moe_act", "mla_up_proj",
                    "mlp",       "shared_experts", "moe",     "per-op"};
}

/// How tokens reach their experts.
enum class ExpertDispatch { AllToAll, AllGather, DeepEp, HybridEp };
constexpr auto names(ExpertDispatch) {
  return std::array{"all-to-all", "all-gather", "deepep", "hybrid-ep"};
}

/// How context-parallel ranks come by each other's tokens.
enum class CpExchange { Ring, AllGather, AllToAll };
constexpr auto names(CpExchange) {
  return std::array{"ring", "all-gather", "all-to-all"};
}

/// describe() says what each member means. `resolve` fills dp.
struct Plan {
  int tp = 1;
  int cp = 1;
  int pp = 1;
  int ep = 1;
  std::optional<int> dp;
  std::string order = "tp-cp-pp-dp";
  int micro_batch = 1;

  bool sequence_parallel = true;
  bool tp_overlap = false;
  std::optional<bool> tp_gradient_overlap;
  CpExchange cp_exchange = CpExchange::Ring;
  bool split_experts = true;

  Schedule schedule = Schedule::OneForwardOneBackward;
  int virtual_stages = 1;
  std::optional<std::vector<int>> layers_per_stage;
  bool pp_overlap = true;

  int zero = 1;
  std::optional<int> shard_group;
  bool dp_overlap = true;
  std::optional<Bytes> bucket;
  int prefetch = 1;
  bool reshard_after_forward = true;

  Recompute recompute = Recompute::None;
  bool free_activations = false;
  std::optional<std::vector<Module>> recompute_modules;
  std::optional<int> recompute_layers;
  bool offload_optimizer = false;
  int offload_layers = 0;

  ExpertDispatch expert_dispatch = ExpertDispatch::AllToAll;
  std::optional<bool> expert_overlap;
  std::optional<int> expert_tp;
  std::optional<int> dispatch_sms;
  std::optional<bool> dtensor;
  /// Not a key: the replicas fall into this many groups, each of which must hold the whole state.
  int replica_groups = 1;

  int sync_every = 1;
  bool sync_overlap = false;
  Precision sync_precision = Precision::Bf16;
  /// Not a key: the sites that the job is spread over.
  int sites = 1;

  /// The sites that train apart between their averagings; 1 if all replicas share every step's gradients.
  int islands() const { return sync_every > 1 ? sites : 1; }

  /// The GPUs of a resolved plan.
  int ranks() const { return tp * cp * pp * *dp; }
  /// The GPUs that divide one expert.
  int expert_slices() const { return expert_tp.value_or(split_experts ? tp : 1); }
  bool uses_dtensor() const { return tp > 1 && dtensor.value_or(false); }
  bool overlaps_experts() const {
    return expert_overlap.value_or(schedule == Schedule::DualPipe || schedule == Schedule::DualPipeV);
  }
};

void describe(Keys& keys, Plan& plan);

/// Derives dp, and checks what training and inference share: that the degrees fit the GPUs and the model.
void resolve(Plan& plan, const Model& model, int gpus, Problems& problems, Warnings& warnings);

std::vector<int> first_rank_of_each_stage(const Plan& plan);

}  // namespace lockstep::workloads
