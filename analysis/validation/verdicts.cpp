#include "analysis/validation/verdicts.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "workloads/layers/model_counts.hpp"

namespace lockstep::analysis {
namespace {

/// Who measured it, the model, the GPU, the sequence length and the precision.
using Workload = std::tuple<std::string, double, std::optional<std::string>, int, Precision>;

Workload workload_of(const Measurement& run) {
  const Scenario& scenario = run.scenario;
  return {run.source, parameters(*scenario.model), scenario.cluster.gpu.name, scenario.training->seq_len,
          scenario.training->precision};
}

}  // namespace

Share fitting_runs(const std::vector<Comparison>& runs) {
  Share share;
  for (const Comparison& run : runs) {
    if (run.measurement.grade.empty() || run.measurement.grade == "A") {
      share.count += training_memory_fit(run.measurement.scenario).fits ? 1 : 0;
      ++share.of;
    }
  }
  return share;
}

Share ordered_pairs(const std::vector<Comparison>& runs) {
  struct Rates {
    double measured;
    double predicted;
  };
  std::map<Workload, std::vector<Rates>> comparable;
  for (const Comparison& run : runs) {
    const Scenario& scenario = run.measurement.scenario;
    const double tokens = scenario.training->tokens_per_step() / scenario.cluster.gpus;
    comparable[workload_of(run.measurement)].push_back(
        {tokens / run.measurement.value, tokens / run.predicted});
  }
  Share share;
  for (const auto& [shared, rates] : comparable) {
    for (const Rates& faster : rates) {
      for (const Rates& slower : rates) {
        if (faster.measured >= slower.measured * (1 + least_ordered_difference)) {
          share.count += faster.predicted > slower.predicted ? 1 : 0;
          ++share.of;
        }
      }
    }
  }
  return share;
}

Ranking ranking_of(const std::vector<Comparison>& runs) {
  std::map<std::tuple<Workload, int, int, bool>, std::vector<const Comparison*>> plans_of_job;
  for (const Comparison& run : runs) {
    const Scenario& scenario = run.measurement.scenario;
    plans_of_job[{workload_of(run.measurement), scenario.cluster.gpus, scenario.training->global_batch,
                  scenario.training->balanced_routing}]
        .push_back(&run);
  }
  Ranking ranking;
  for (const auto& [job, plans] : plans_of_job) {
    if (plans.size() > 1) {
      const auto measured = [](const Comparison* run) { return run->measurement.value; };
      const double loss = measured(std::ranges::min(plans, {}, &Comparison::predicted)) /
                              measured(std::ranges::min(plans, {}, measured)) -
                          1;
      ranking.mean_loss += (loss - ranking.mean_loss) / ++ranking.jobs;
      ranking.worst_loss = std::max(ranking.worst_loss, loss);
    }
  }
  return ranking;
}

Outcomes outcomes_of(const std::vector<Measurement>& measurements) {
  Outcomes outcomes;
  for (const Measurement& run : measurements) {
    if (run.metric == Metric::Outcome) {
      Share& share = run.value > 0 ? outcomes.ran : outcomes.ran_out;
      ++share.of;
      if (predict(run, run.scenario.software) == run.value) {
        ++share.count;
      } else {
        outcomes.misjudged.push_back(run.id);
      }
    }
  }
  return outcomes;
}

}  // namespace lockstep::analysis
