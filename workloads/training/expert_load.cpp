#include "workloads/training/expert_load.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "common/random.hpp"
#include "workloads/plan/layout.hpp"

namespace lockstep::workloads {
namespace {

/// A capacity factor pads or cuts every expert's tokens to the same number.
bool is_even(const Plan& plan, const Training& training) {
  return plan.ep == 1 || training.capacity_factor ||
         (!training.expert_load && training.expert_imbalance == 0);
}

std::vector<double> relative_to_mean(std::vector<double> loads) {
  const double mean = std::accumulate(loads.begin(), loads.end(), 0.0) / loads.size();
  for (double& load : loads) {
    load /= mean;
  }
  return loads;
}

/// Log-normal popularities, whose standard deviation is `imbalance` times their mean.
std::vector<double> drawn_loads(int experts, int ranks, double imbalance, std::uint64_t seed) {
  Random random(seed, "expert load");
  const double sigma = std::sqrt(std::log1p(imbalance * imbalance));
  std::vector<double> loads(ranks);
  for (int expert = 0; expert < experts; ++expert) {
    loads[expert / (experts / ranks)] += std::exp(sigma * random.normal());
  }
  return loads;
}

}  // namespace

std::optional<Load> expert_load(const Model& model, const Plan& plan, const Training& training,
                                std::uint64_t seed) {
  if (is_even(plan, training)) {
    return std::nullopt;
  }
  const std::vector<double> loads = relative_to_mean(
      training.expert_load ? *training.expert_load
                           : drawn_loads(model.experts, plan.ep, training.expert_imbalance, seed));
  Load load = {"routed tokens", std::vector<double>(plan.ranks())};
  for (const std::vector<int>& group : communicator_of(plan, Group::Ep).groups) {
    for (int position = 0; position < plan.ep; ++position) {
      load.of_rank[group[position]] = loads[position];
    }
  }
  return load;
}

double heaviest_expert_load(const Model& model, const Plan& plan, const Training& training) {
  if (is_even(plan, training)) {
    return 1;
  }
  if (training.expert_load) {
    const std::vector<double> loads = relative_to_mean(*training.expert_load);
    return *std::max_element(loads.begin(), loads.end());
  }
  // The largest of n normal draws lies about sqrt(2 ln n) standard deviations above their mean.
  const double deviation =
      training.expert_imbalance * std::sqrt(static_cast<double>(plan.ep) / model.experts);
  return std::min<double>(1 + deviation * std::sqrt(2 * std::log(plan.ep)), plan.ep);
}

}  // namespace lockstep::workloads
