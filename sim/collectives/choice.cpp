#include "sim/collectives/choice.hpp"

#include <fmt/core.h>

#include <array>

#include "common/errors.hpp"
#include "common/names.hpp"
#include "common/text.hpp"

namespace lockstep::sim {

namespace {

/// Of two that take equally long, the earlier is chosen.
const std::array algorithms = {&ring_algorithm,      &tree_algorithm,  &nvls_algorithm,
                               &nvls_tree_algorithm, &sharp_algorithm, &direct_algorithm};

}  // namespace

Choice choose_algorithm(workloads::CollectiveKind kind, Bytes buffer, const Shape& shape,
                        const Protocol& protocol, Algorithm wanted) {
  Choice best;
  std::vector<std::string> possible = {name_of(Algorithm::Auto)};
  for (const AlgorithmModel* algorithm : algorithms) {
    const std::optional<Schedule> schedule = algorithm->schedule(kind, shape, protocol.reducers());
    if (!schedule) {
      continue;
    }
    possible.push_back(name_of(algorithm->name));
    const Seconds estimate = protocol.estimate(*schedule, shape.ranks, buffer);
    const bool allowed = wanted == Algorithm::Auto || wanted == algorithm->name;
    if (allowed && (best.algorithm == nullptr || estimate < best.estimate * (1 - 1e-9))) {
      best = {algorithm, *schedule, estimate};
    }
  }
  if (best.algorithm == nullptr) {
    throw InputError(fmt::format("the algorithm {} cannot run {} on these {} GPUs; choose from {}",
                                 name_of(wanted), name_of(kind), with_commas(shape.ranks), join(possible)));
  }
  return best;
}

Algorithm first_possible(std::span<const Algorithm> wishes, workloads::CollectiveKind kind,
                         const Shape& shape, Reducers reducers) {
  for (const Algorithm wish : wishes) {
    for (const AlgorithmModel* algorithm : algorithms) {
      if (algorithm->name == wish && algorithm->schedule(kind, shape, reducers)) {
        return wish;
      }
    }
  }
  return Algorithm::Auto;
}

Choice choose_for_send(Bytes buffer, const Shape& shape, const Protocol& protocol) {
  Schedule schedule = *ring_algorithm.schedule(workloads::CollectiveKind::Broadcast, shape, {});
  schedule.lock_steps = 0;
  return {&ring_algorithm, schedule, protocol.estimate(schedule, shape.ranks, buffer)};
}

}  // namespace lockstep::sim
