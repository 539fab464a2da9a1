#include "workloads/plan/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "common/names.hpp"
#include "common/text.hpp"
#include "workloads/plan/stages.hpp"

namespace lockstep::workloads {
namespace {

using Groups = std::vector<std::vector<int>>;

int degree(const Plan& plan, Axis axis) {
  const std::array degrees = {plan.tp, plan.cp, plan.pp, *plan.dp};
  return degrees[static_cast<size_t>(axis)];
}

/// The ranks that differ only along `axes`.
Groups groups_along(const Plan& plan, const std::vector<Axis>& axes) {
  std::vector<int> members = {0};
  std::vector<int> origins = {0};
  int stride = 1;
  for (const Axis axis : parse_order(plan.order)) {
    const bool inside = std::find(axes.begin(), axes.end(), axis) != axes.end();
    std::vector<int>& offsets = inside ? members : origins;
    const size_t inner = offsets.size();
    for (int position = 1; position < degree(plan, axis); ++position) {
      for (size_t index = 0; index < inner; ++index) {
        offsets.push_back(offsets[index] + position * stride);
      }
    }
    stride *= degree(plan, axis);
  }

  Groups groups;
  for (const int origin : origins) {
    for (int& rank : groups.emplace_back(members)) {
      rank += origin;
    }
  }
  return groups;
}

/// Divides each group into smaller ones of `size` members, which stand `stride` apart in it.
Groups subdivide(const Groups& groups, int stride, int size) {
  Groups parts;
  for (const std::vector<int>& group : groups) {
    for (int block = 0; block < std::ssize(group); block += stride * size) {
      for (int first = block; first < block + stride; ++first) {
        std::vector<int>& part = parts.emplace_back();
        for (int member = 0; member < size; ++member) {
          part.push_back(group[first + member * stride]);
        }
      }
    }
  }
  return parts;
}

/// Virtual stages close the pipeline into a ring: the last stage hands its output back to the first.
Groups neighbouring_stages(const Plan& plan, bool forward) {
  const int hops =
      plan.virtual_stages > 1 && shape_of(plan.schedule) == PipelineShape::Loop ? plan.pp : plan.pp - 1;
  Groups pairs;
  pairs.reserve(plan.ranks());
  for (const std::vector<int>& pipeline : groups_along(plan, {Axis::Pp})) {
    for (int stage = 0; stage < hops; ++stage) {
      const int earlier = pipeline[stage];
      const int later = pipeline[(stage + 1) % plan.pp];
      pairs.push_back(forward ? std::vector{earlier, later} : std::vector{later, earlier});
    }
  }
  return pairs;
}

Groups pipeline_ends(const Plan& plan) {
  Groups groups = groups_along(plan, {Axis::Pp});
  for (std::vector<int>& pipeline : groups) {
    pipeline = {pipeline.front(), pipeline.back()};
  }
  return groups;
}

Groups opposite_stages(const Plan& plan) {
  Groups pairs;
  for (const std::vector<int>& pipeline : groups_along(plan, {Axis::Pp})) {
    for (int stage = 0; stage < plan.pp / 2; ++stage) {
      pairs.push_back({pipeline[stage], pipeline[plan.pp - 1 - stage]});
    }
  }
  return pairs;
}

/// Experts that are not cut as the other weights are lay out a stage's ranks afresh, as Megatron's "parallel
/// folding" does: the slices of one expert first, then the experts, then their copies.
bool regroups_experts(const Plan& plan) {
  return plan.expert_slices() != plan.tp;
}

std::vector<Axis> expert_axes(const Plan& plan) {
  return regroups_experts(plan) ? std::vector{Axis::Tp, Axis::Cp, Axis::Dp} : std::vector{Axis::Cp, Axis::Dp};
}

/// How far apart the ranks of an expert-parallel group stand along `expert_axes`.
int expert_stride(const Plan& plan) {
  return regroups_experts(plan) ? plan.expert_slices() : 1;
}

bool is_pairs(Group group) {
  return group == Group::NextStage || group == Group::PreviousStage || group == Group::NextStageReturning ||
         group == Group::PreviousStageReturning;
}

Groups groups_of(const Plan& plan, Group group) {
  const std::vector weight_holders = {Axis::Cp, Axis::Dp};
  const auto within = [&](const std::vector<Axis>& axes, int stride) {
    return subdivide(groups_along(plan, axes), stride, group_size(plan, group));
  };
  switch (group) {
    case Group::Tp:
      return groups_along(plan, {Axis::Tp});
    case Group::Cp:
      return groups_along(plan, {Axis::Cp});
    case Group::Ep:
      return within(expert_axes(plan), expert_stride(plan));
    case Group::ExpertTp:
      return regroups_experts(plan) ? within(expert_axes(plan), 1) : groups_along(plan, {Axis::Tp});
    case Group::Shards:
      return within(weight_holders, 1);
    case Group::Replicas:
      return within(weight_holders, group_size(plan, Group::Shards));
    case Group::ExpertShards:
      return within(expert_axes(plan), expert_stride(plan) * plan.ep);
    case Group::ExpertReplicas:
      return within(expert_axes(plan), expert_stride(plan) * plan.ep * group_size(plan, Group::ExpertShards));
    case Group::Islands:
      return within({Axis::Dp}, *plan.dp / plan.islands());
    case Group::Pipeline:
      return groups_along(plan, {Axis::Pp});
    case Group::PipelineEnds:
      return pipeline_ends(plan);
    case Group::OppositeStages:
      return opposite_stages(plan);
    case Group::NextStage:
    case Group::NextStageReturning:
      return neighbouring_stages(plan, true);
    case Group::PreviousStage:
    case Group::PreviousStageReturning:
      return neighbouring_stages(plan, false);
  }
  throw std::logic_error("unknown group");
}

/// How many of an island's `holders` of the same weights divide them among themselves.
int shards(const Plan& plan, int holders) {
  const int groups = std::lcm(plan.replica_groups, plan.islands()) / plan.islands();
  const int in_group = holders / std::gcd(holders, groups);
  return plan.zero == 0 ? 1 : std::gcd(plan.shard_group.value_or(in_group), in_group);
}

}  // namespace

std::vector<Axis> parse_order(const std::string& order) {
  std::vector<std::string> given = split(lower_case(trim(order)), '-');
  const std::vector<std::string> known = all_names<Axis>();
  if (!std::is_permutation(given.begin(), given.end(), known.begin(), known.end())) {
    throw InputError(fmt::format(
        "{} must name tp, cp, pp and dp once each, innermost first, as in \"tp-cp-dp-pp\"; ep has no place "
        "of its own, since it reuses the ranks of cp and dp",
        quote(order)));
  }
  std::vector<Axis> axes(given.size());
  std::transform(given.begin(), given.end(), axes.begin(), from_name<Axis>);
  return axes;
}

int expert_holders(const Plan& plan) {
  return plan.tp * plan.cp * *plan.dp / plan.expert_slices();
}

Group reverse_of(Group pairs) {
  if (pairs == Group::NextStage || pairs == Group::PreviousStage) {
    return pairs == Group::NextStage ? Group::PreviousStage : Group::NextStage;
  }
  return pairs == Group::NextStageReturning ? Group::PreviousStageReturning : Group::NextStageReturning;
}

int group_size(const Plan& plan, Group group) {
  const int holders = plan.cp * *plan.dp / plan.islands();
  const int holders_of_one_expert = expert_holders(plan) / plan.ep / plan.islands();
  switch (group) {
    case Group::Tp:
      return plan.tp;
    case Group::Cp:
      return plan.cp;
    case Group::Ep:
      return plan.ep;
    case Group::ExpertTp:
      return plan.expert_slices();
    case Group::OppositeStages:
      return shape_of(plan.schedule) == PipelineShape::TwoWay ? 2 : 1;
    case Group::Shards:
      return shards(plan, holders);
    case Group::Replicas:
      return holders / shards(plan, holders);
    case Group::ExpertShards:
      return shards(plan, holders_of_one_expert);
    case Group::ExpertReplicas:
      return holders_of_one_expert / shards(plan, holders_of_one_expert);
    case Group::Islands:
      return plan.islands();
    case Group::Pipeline:
      return plan.pp;
    case Group::PipelineEnds:
    case Group::NextStage:
    case Group::PreviousStage:
    case Group::NextStageReturning:
    case Group::PreviousStageReturning:
      return std::min(plan.pp, 2);
  }
  throw std::logic_error("unknown group");
}

int groups_of_a_rank(const Plan& plan, bool training) {
  const auto count = [&](std::initializer_list<Group> groups) {
    return static_cast<int>(
        std::ranges::count_if(groups, [&](Group group) { return group_size(plan, group) > 1; }));
  };
  const int for_weights = count({Group::Shards, Group::Replicas, Group::Islands}) +
                          (plan.ep > 1 ? count({Group::ExpertShards, Group::ExpertReplicas}) : 0);
  return count({Group::Tp, Group::Cp, Group::Ep, Group::Pipeline}) + (training ? for_weights : 0);
}

Communicator communicator_of(const Plan& plan, Group group) {
  return {.name = name_of(group), .pairs = is_pairs(group), .groups = groups_of(plan, group)};
}

int run_length(const Plan& plan, Group group) {
  const std::vector<Axis> axes = group == Group::Tp ? std::vector{Axis::Tp} : expert_axes(plan);
  // Go outwards along the axes until the run holds a whole number of groups.
  int missing = group_size(plan, group) * (group == Group::Ep ? expert_stride(plan) : 1);
  int length = 1;
  for (const Axis axis : parse_order(plan.order)) {
    const bool inside = std::find(axes.begin(), axes.end(), axis) != axes.end();
    if (missing == 1 || (inside && degree(plan, axis) % missing == 0)) {
      return length * missing;
    }
    missing /= inside ? std::gcd(missing, degree(plan, axis)) : 1;
    length *= degree(plan, axis);
  }
  return length;
}

std::vector<int> runs_to_keep_whole(Plan plan, int gpus) {
  const double replica = 1.0 * plan.tp * plan.cp * plan.pp;
  Problems in_order;
  in_order.attempt([&] { parse_order(plan.order); });
  if (gpus < replica || gpus % static_cast<int>(replica) != 0 || in_order.count() > 0) {
    return {};
  }
  plan.dp = gpus / static_cast<int>(replica);
  const int tensor = run_length(plan, Group::Tp);
  const bool divides = gpus / plan.pp % (std::int64_t{plan.expert_slices()} * plan.ep) == 0;
  const int expert = divides ? run_length(plan, Group::Ep) : 1;
  return {std::lcm(tensor, expert), tensor, expert};
}

std::vector<int> place_of_each_rank(const Plan& plan, Axis axis) {
  std::vector<int> places(plan.ranks());
  for (const std::vector<int>& group : groups_along(plan, {axis})) {
    for (int place = 0; place < std::ssize(group); ++place) {
      places[group[place]] = place;
    }
  }
  return places;
}

std::vector<int> stage_of_each_rank(const Plan& plan) {
  return place_of_each_rank(plan, Axis::Pp);
}

std::int64_t fewest_replicas(const Plan& plan) {
  return replicas_with_all_experts(plan) * std::lcm(plan.replica_groups, plan.islands());
}

std::int64_t replicas_with_all_experts(const Plan& plan) {
  const std::int64_t holders = std::int64_t{plan.ep} * plan.expert_slices();
  return holders / std::gcd(holders, std::int64_t{plan.tp} * plan.cp);
}

std::vector<int> first_rank_of_each_stage(const Plan& plan) {
  return groups_along(plan, {Axis::Pp}).front();
}

}  // namespace lockstep::workloads
