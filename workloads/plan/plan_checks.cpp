// Resolves a plan: derives what it leaves out, and checks its degrees against the GPUs and the model.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "common/text.hpp"
#include "workloads/plan/layout.hpp"
#include "workloads/plan/plan.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::workloads {
namespace {

/// "1, 2, 4 or 8"
std::string divisors_of(int number) {
  constexpr size_t most_shown = 12;
  std::vector<std::string> divisors;
  for (int divisor = 1; divisor < number && divisors.size() < most_shown; ++divisor) {
    if (number % divisor == 0) {
      divisors.push_back(std::to_string(divisor));
    }
  }
  return divisors.empty() ? "1" : fmt::format("{} or {}", join(divisors), number);
}

/// Whether dp could be set.
bool resolve_dp(Plan& plan, int gpus, Problems& problems) {
  const double replica = static_cast<double>(plan.tp) * plan.cp * plan.pp;
  const std::string degrees = fmt::format("tp {} × cp {} × pp {}", plan.tp, plan.cp, plan.pp);
  const bool divides = replica <= gpus && gpus % static_cast<int>(replica) == 0;
  const int dp = divides ? gpus / static_cast<int>(replica) : 1;
  if (plan.dp && replica * *plan.dp != gpus) {
    const std::string fix = divides ? fmt::format("set plan.dp to {}, or leave it out", dp)
                                    : "change the degrees or cluster.gpus";
    problems.add("plan.dp", fmt::format("{} × dp {} is {} GPUs, but cluster.gpus is {}; {}", degrees,
                                        *plan.dp, with_commas(replica * *plan.dp), with_commas(gpus), fix));
  } else if (!divides) {
    problems.add("plan",
                 fmt::format("{} is {} GPUs, which does not divide cluster.gpus {}; change plan.tp, plan.cp, "
                             "plan.pp or cluster.gpus",
                             degrees, with_commas(replica), with_commas(gpus)));
  }
  plan.dp = dp;
  return divides;
}

void check_tp(const Plan& plan, const Model& model, Problems& problems, Warnings& warnings) {
  const int kv_heads = *model.kv_heads;
  if (model.heads % plan.tp != 0) {
    problems.add("plan.tp", fmt::format("{} does not divide the model's {} heads; use {}", plan.tp,
                                        model.heads, divisors_of(model.heads)));
    return;
  }
  if (kv_heads % plan.tp != 0 && plan.tp % kv_heads != 0) {
    problems.add(
        "plan.tp",
        fmt::format("{} neither divides the model's {} key/value heads nor is a multiple of them; use {}",
                    plan.tp, kv_heads, divisors_of(kv_heads)));
  } else if (plan.tp > kv_heads) {
    warnings.push_back(
        fmt::format("plan.tp {} is more than the model's {} key/value heads, so each is computed on {} GPUs",
                    plan.tp, kv_heads, plan.tp / kv_heads));
  }

  const bool has_dense = count_layers(model, FeedForward::Dense) > 0;
  const bool splits_experts = model.experts > 0 && !plan.expert_tp && plan.split_experts;
  for (const int width : {splits_experts ? *model.ffn : 0, model.shared_ffn,
                          has_dense ? model.dense_ffn.value_or(*model.ffn) : 0}) {
    if (width % plan.tp != 0) {
      problems.add("plan.tp", fmt::format("{} does not divide the MLP's width {}; use {}", plan.tp, width,
                                          divisors_of(std::gcd(width, model.heads))));
    }
  }
  for (const int heads : {model.linear_attention ? model.linear_attention->value_heads : 0,
                          model.state_space ? model.state_space->heads : 0}) {
    if (heads % plan.tp != 0) {
      problems.add("plan.tp",
                   fmt::format("{} does not divide the {} heads of the model's other mixers; use {}", plan.tp,
                               heads, divisors_of(std::gcd(heads, model.heads))));
    }
  }
  if (model.vocab % plan.tp != 0) {
    warnings.push_back(fmt::format("model.vocab {} is padded to {}, a multiple of plan.tp {}",
                                   with_commas(model.vocab),
                                   with_commas(model.vocab + plan.tp - model.vocab % plan.tp), plan.tp));
  }
}

void check_cp(const Plan& plan, const Model& model, Problems& problems, Warnings& warnings) {
  const int own_heads = model.heads / plan.tp;
  if (plan.cp_exchange != CpExchange::AllToAll || own_heads % plan.cp == 0) {
    return;
  }
  if (plan.cp > own_heads) {
    problems.add("plan.cp",
                 fmt::format("{} is more than the {} heads of a tensor-parallel rank, which the all-to-all "
                             "exchange divides; use {}, or another plan.cp_exchange",
                             plan.cp, own_heads, divisors_of(own_heads)));
  } else {
    warnings.push_back(
        fmt::format("plan.cp {} does not divide {} heads, so all ranks keep the pace of those with {}",
                    plan.cp, own_heads, own_heads / plan.cp + 1));
  }
}

/// Whether the experts can be cut into that many slices.
bool check_expert_tp(const Plan& plan, const Model& model, Problems& problems) {
  const size_t before = problems.count();
  const int slices = plan.expert_slices();
  const int stage_ranks = plan.tp * plan.cp * *plan.dp;
  if (!plan.split_experts && slices > 1) {
    problems.add("plan.expert_tp",
                 fmt::format("{} contradicts plan.split_experts false; remove one", slices));
  } else if (plan.expert_tp && (stage_ranks % slices != 0 || *model.ffn % slices != 0)) {
    problems.add(
        "plan.expert_tp",
        fmt::format("{} must divide both the {} ranks of tp × cp × dp and the experts' width {}; use {}",
                    slices, stage_ranks, *model.ffn, divisors_of(std::gcd(stage_ranks, *model.ffn))));
  } else if (slices != plan.tp && plan.tp > 1 && !plan.sequence_parallel) {
    problems.add(
        plan.expert_tp ? "plan.expert_tp" : "plan.split_experts",
        fmt::format("{} needs plan.sequence_parallel, so that each tp rank routes tokens of its own; set "
                    "that to true, or remove this",
                    plan.expert_tp ? std::to_string(slices) : "false"));
  }
  return problems.count() == before;
}

void check_ep(const Plan& plan, const Model& model, Problems& problems, Warnings& warnings) {
  if (model.experts == 0) {
    if (plan.ep > 1) {
      problems.add("plan.ep", fmt::format("{} needs a model with experts; set it to 1", plan.ep));
    }
    if (!plan.split_experts) {
      warnings.emplace_back("plan.split_experts has no effect on a model without experts");
    }
    return;
  }
  if (!check_expert_tp(plan, model, problems)) {
    return;
  }
  const int holders = expert_holders(plan);
  const std::string choices = divisors_of(std::gcd(model.experts, holders));
  if (model.experts % plan.ep != 0) {
    problems.add("plan.ep", fmt::format("{} does not divide the model's {} experts; use {}", plan.ep,
                                        model.experts, choices));
  } else if (holders % plan.ep != 0) {
    const int slices = plan.expert_slices();
    const std::string ranks = slices == plan.tp ? "cp × dp"
                              : slices == 1     ? "tp × cp × dp"
                                                : "tp × cp × dp / expert_tp";
    problems.add("plan.ep", fmt::format("{} does not divide the {} ranks of {}, which it reuses; use {}",
                                        plan.ep, holders, ranks, choices));
  }
}

/// Some schedules fix how many chunks a stage has.
void resolve_chunks(Plan& plan, Problems& problems) {
  const bool is_v = shape_of(plan.schedule) == PipelineShape::V;
  const bool has_one = plan.schedule == Schedule::DualPipe || plan.schedule == Schedule::ZeroBubble2p;
  if (is_v && plan.virtual_stages == 1) {
    plan.virtual_stages = 2;
  } else if ((is_v && plan.virtual_stages > 2) || (has_one && plan.virtual_stages > 1)) {
    problems.add("plan.virtual_stages",
                 fmt::format("{} does not go with plan.schedule {}, which has {}; remove it",
                             plan.virtual_stages, name_of(plan.schedule), is_v ? 2 : 1));
  }
  if (plan.schedule == Schedule::DualPipe && plan.pp % 2 != 0) {
    problems.add("plan.pp",
                 fmt::format("{} is odd, and dualpipe pairs each stage with the opposite one; make it "
                             "even, or use dualpipe-v",
                             plan.pp));
  }
}

void check_listed_layers(const Plan& plan, const Model& model, Problems& problems) {
  const std::vector<int>& listed = *plan.layers_per_stage;
  const double sum = std::accumulate(listed.begin(), listed.end(), 0.0);
  if (std::ssize(listed) != static_cast<std::int64_t>(plan.pp) * plan.virtual_stages) {
    problems.add("plan.layers_per_stage",
                 fmt::format("has {} entries; give one for each of pp {} × virtual_stages {}", listed.size(),
                             plan.pp, plan.virtual_stages));
  } else if (sum != model.layers) {
    problems.add("plan.layers_per_stage", fmt::format("places {} layers; make it add up to the model's {}",
                                                      with_commas(sum), model.layers));
  }
}

void check_stages(const Plan& plan, const Model& model, Problems& problems, Warnings& warnings) {
  // The embedding and the head can each fill a chunk alone.
  const int most_chunks = model.layers + 2;
  const double chunks = static_cast<double>(plan.pp) * plan.virtual_stages;
  if (chunks > most_chunks) {
    problems.add(
        plan.pp > most_chunks ? "plan.pp" : "plan.virtual_stages",
        fmt::format(
            "pp {} × virtual_stages {} is {} chunks, but {} layers, the embedding and the head fill at "
            "most {}; lower one of them",
            plan.pp, plan.virtual_stages, with_commas(chunks), model.layers, most_chunks));
  } else if (plan.layers_per_stage) {
    check_listed_layers(plan, model, problems);
  } else if (plan.pp > 1 && chunks < most_chunks && model.layers % static_cast<int>(chunks) != 0) {
    const std::vector<int> layers = layers_of_each_chunk(model, plan);
    std::vector<int> counts(plan.pp);
    for (size_t chunk = 0; chunk < layers.size(); ++chunk) {
      counts[stage_of_position(plan, static_cast<int>(chunk))] += layers[chunk];
    }
    warnings.push_back(fmt::format(
        "{} layers do not divide evenly into {} chunks; the stages hold {} (see plan.layers_per_stage)",
        model.layers, chunks, fmt::join(counts, ", ")));
  }
}

}  // namespace

void resolve(Plan& plan, const Model& model, int gpus, Problems& problems, Warnings& warnings) {
  try {
    parse_order(plan.order);
  } catch (const InputError& error) {
    problems.add("plan.order", error.what());
  }
  if (resolve_dp(plan, gpus, problems)) {
    check_ep(plan, model, problems, warnings);
  }
  check_tp(plan, model, problems, warnings);
  check_cp(plan, model, problems, warnings);
  resolve_chunks(plan, problems);
  check_stages(plan, model, problems, warnings);
}

}  // namespace lockstep::workloads
