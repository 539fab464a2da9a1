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
bool is_even(const Model& model, const Plan& plan, const Training& training) {
  return plan.ep == 1 || training.capacity_factor ||
         (!training.expert_load && expert_imbalance(model, plan, training) == 0);
}

std::vector<double> relative_to_mean(std::vector<double> loads) {
  const double mean = std::accumulate(loads.begin(), loads.end(), 0.0) / loads.size();
  for (double& load : loads) {
    load /= mean;
  }
  return loads;
}

/// Log-normal popularities, whose standard deviation is `imbalance` times their mean.
std::vector<double> drawn_loads(int experts, int ranks, double imbalance, Random random) {
  const double sigma = std::sqrt(std::log1p(imbalance * imbalance));
  std::vector<double> loads(ranks);
  for (int expert = 0; expert < experts; ++expert) {
    loads[expert / (experts / ranks)] += std::exp(sigma * random.normal());
  }
  return loads;
}

}  // namespace

/// Neighbouring tokens of a document tend to choose the same experts. If they do so in runs, the number of
/// runs that an expert gets is binomial. So many small experts are less even, and a group that pools more
/// tokens is more even.
double expert_imbalance(const Model& model, const Plan& plan, const Training& training) {
  // An estimate, from the runs of analysis/measured/training-recent.csv that had a real router.
  constexpr double tokens_in_a_run = 200;
  if (training.balanced_routing || training.expert_imbalance > 0 || model.experts == 0) {
    return training.expert_imbalance;
  }
  const double own_tokens = 1.0 * plan.micro_batch * training.seq_len / plan.cp / plan.tp;
  const double runs = std::max(1.0, own_tokens * plan.expert_slices() * plan.ep / tokens_in_a_run);
  return std::sqrt((1.0 * model.experts / model.top_k - 1) / runs);
}

std::optional<Load> expert_load(const Model& model, const Plan& plan, const Training& training,
                                std::uint64_t seed, int draw) {
  if (is_even(model, plan, training)) {
    return std::nullopt;
  }
  const std::vector<double> loads = relative_to_mean(
      training.expert_load ? *training.expert_load
                           : drawn_loads(model.experts, plan.ep, expert_imbalance(model, plan, training),
                                         Random(seed, "expert load", draw)));
  Load load = {draw == 0 ? "routed tokens" : "routed tokens " + std::to_string(draw),
               std::vector<double>(plan.ranks())};
  for (const std::vector<int>& group : communicator_of(plan, Group::Ep).groups) {
    for (int position = 0; position < plan.ep; ++position) {
      load.of_rank[group[position]] = loads[position];
    }
  }
  return load;
}

double heaviest_expert_load(const Model& model, const Plan& plan, const Training& training) {
  if (is_even(model, plan, training)) {
    return 1;
  }
  if (training.expert_load) {
    const std::vector<double> loads = relative_to_mean(*training.expert_load);
    return *std::max_element(loads.begin(), loads.end());
  }
  // The largest of n normal draws lies about sqrt(2 ln n) standard deviations above their mean.
  const double deviation =
      expert_imbalance(model, plan, training) * std::sqrt(static_cast<double>(plan.ep) / model.experts);
  return std::min<double>(1 + deviation * std::sqrt(2 * std::log(plan.ep)), plan.ep);
}

}  // namespace lockstep::workloads
