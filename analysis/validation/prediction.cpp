#include "analysis/validation/prediction.hpp"

#include <fmt/core.h>

#include "analysis/run.hpp"
#include "analysis/step/collective.hpp"
#include "analysis/validation/contention.hpp"
#include "analysis/validation/dispatch.hpp"
#include "common/process/pool.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

double predict_inference(Metric metric, const Scenario& scenario) {
  const InferenceResult result = run(scenario).inference.value();
  if (metric == Metric::TokensPerGpu) {
    return result.output_tokens_per_s / scenario.cluster.gpus;
  }
  return (metric == Metric::FirstToken ? result.ttft : result.time_per_token).value;
}

double predict_under_load(Metric metric, const Scenario& scenario) {
  const workloads::RequestStream stream = stream_of(scenario);
  const LoadFigures figures = figures_of(serve(Deployment(scenario, stream, {}).server(), stream), stream);
  if (metric == Metric::ServedTokens) {
    return figures.output_tokens_per_s;
  }
  return (metric == Metric::ServedFirstToken ? figures.ttft : figures.time_per_token).mean().value;
}

std::vector<double> predictions_in(const TaskOutcome& outcome, const std::string& place) {
  if (outcome.ending == TaskOutcome::Ending::Refused) {
    throw InputError(place + ": " + outcome.text);
  }
  if (outcome.ending != TaskOutcome::Ending::Done) {
    throw RunError(place + ": " + outcome.text);
  }
  std::vector<double> predictions;
  for (const std::string& word : split(outcome.text, ' ')) {
    predictions.push_back(parse_number(word).value_or(0));
    if (predictions.back() <= 0) {
      throw InputError(place + ": the simulation gives 0 for this row, so no error can be stated; delete it");
    }
  }
  return predictions;
}

}  // namespace

double predict(const Measurement& measurement, const platforms::Software& software) {
  Scenario scenario = measurement.scenario;
  scenario.software = software;
  switch (measurement.metric) {
    case Metric::StepTime:
      return training_step_time(scenario).value;
    case Metric::PeakMemory:
      return training_memory_fit(scenario).peak.value;
    case Metric::ReservedMemory:
      return training_memory_fit(scenario).cached.value;
    case Metric::Outcome:
      return training_memory_fit(scenario).fits ? 1 : 0;
    case Metric::DispatchTime:
      return predict_dispatch(*measurement.dispatch, scenario);
    case Metric::CollectiveTime:
      return collective_step(scenario, *measurement.collective).time.value;
    case Metric::Slowdown:
      return predict_slowdown(*measurement.contention, scenario);
    default:
      return (scenario.inference->load ? predict_under_load : predict_inference)(measurement.metric,
                                                                                 scenario);
  }
}

std::vector<std::vector<double>> predict_all(const std::vector<Measurement>& measurements,
                                             const ProfilesOf& profiles_of,
                                             const PredictionOptions& options) {
  const auto task = [&](size_t index, const Progress& /*progress*/) {
    std::vector<std::string> words;
    for (const platforms::Software& software : profiles_of(index)) {
      words.push_back(fmt::format("{}", predict(measurements[index], software)));
    }
    return join(words, " ");
  };
  std::vector<TaskOutcome> outcomes(measurements.size());
  const auto receive = [&](size_t index, TaskOutcome outcome) {
    outcomes[index] = std::move(outcome);
    return true;
  };
  run_in_children(measurements.size(), task, receive, {.jobs = options.jobs}, options.progress);

  std::vector<std::vector<double>> predictions;
  for (size_t index = 0; index < measurements.size(); ++index) {
    predictions.push_back(predictions_in(outcomes[index], measurements[index].place));
  }
  return predictions;
}

}  // namespace lockstep::analysis
