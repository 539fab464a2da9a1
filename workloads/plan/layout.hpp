// Which ranks work together: the plan's degrees and order, turned into groups of ranks.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "workloads/plan/plan.hpp"
#include "workloads/trace/trace.hpp"

namespace lockstep::workloads {

enum class Axis { Tp, Cp, Pp, Dp };
constexpr auto names(Axis) {
  return std::array{"tp", "cp", "pp", "dp"};
}

/// The axes of a plan's `order`, innermost first. Throws InputError unless it names each of them once.
std::vector<Axis> parse_order(const std::string& order);

/// The dp × cp ranks that hold the same weights divide them within a `Shards` group, and each shard has a
/// replica on every rank of a `Replicas` group. Routed experts have fewer holders, and groups of their own.
enum class Group {
  Tp,
  Cp,
  Ep,
  Shards,
  Replicas,
  ExpertShards,
  ExpertReplicas,
  Pipeline,
  /// The first and the last stage, which both hold tied embeddings.
  PipelineEnds,
  /// Pairs of sender and receiver.
  NextStage,
  PreviousStage,
  /// The same pairs again, for the micro-batches whose forward passes go toward the first stage.
  NextStageReturning,
  PreviousStageReturning,
  /// The two stages that hold the same chunks under DualPipe.
  OppositeStages,
  /// The ranks that divide one expert.
  ExpertTp,
  /// A rank and its counterparts in the other sites, where these train apart.
  Islands,
};
constexpr auto names(Group) {
  return std::array{"tp",
                    "cp",
                    "ep",
                    "dp shards",
                    "dp replicas",
                    "expert dp shards",
                    "expert dp replicas",
                    "pipeline",
                    "first and last stage",
                    "next stage",
                    "previous stage",
                    "next stage, returning",
                    "previous stage, returning",
                    "opposite stages",
                    "expert tp",
                    "sites"};
}

/// For a group of pairs, the one whose senders are its receivers.
Group reverse_of(Group pairs);

int group_size(const Plan& plan, Group group);

/// How many different groups a rank communicates in. In inference, the replicas do not.
int groups_of_a_rank(const Plan& plan, bool training);

/// All groups of one kind, each in the order of its ranks.
Communicator communicator_of(const Plan& plan, Group group);

/// The ranks fall into runs of this length, none of which shares a group with another. `group` is Tp or Ep.
int run_length(const Plan& plan, Group group);

/// The lengths of the runs of ranks that should share a scale-up domain, best first: those that hold both the
/// tensor-parallel and the expert groups, and then those that hold one kind. The plan need not be resolved,
/// and has none if it cannot run on `gpus`.
std::vector<int> runs_to_keep_whole(Plan plan, int gpus);

std::vector<int> place_of_each_rank(const Plan& plan, Axis axis);
std::vector<int> stage_of_each_rank(const Plan& plan);

/// The fewest replicas that hold all experts between them.
std::int64_t replicas_with_all_experts(const Plan& plan);
/// The fewest that also give each replica group and each island all experts. dp must be a multiple of it.
std::int64_t fewest_replicas(const Plan& plan);

/// The ranks of a stage over which whole experts can be spread. `ep` must divide it.
int expert_holders(const Plan& plan);

}  // namespace lockstep::workloads
