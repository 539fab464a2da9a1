#include <memory>

#include "analysis/search/remedies.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/result_arguments.hpp"
#include "cli/commands/scenario_arguments.hpp"

namespace lockstep::cli {

namespace {

analysis::RunResult run_with_remedies(const analysis::Scenario& scenario, const sim::ReplayOptions& options) {
  analysis::RunResult result = analysis::run(scenario, options);
  if (scenario.training && !result.memory->fits) {
    options.begin("Looking for plans that fit");
    result.memory->remedies = memory_remedies(scenario, options.progress);
  }
  return result;
}

std::vector<int> shown_ranks(const analysis::Scenario& scenario) {
  if (scenario.jobs) {
    return typical_ranks(*scenario.jobs);
  }
  std::vector<int> ranks =
      scenario.collective ? std::vector{0} : workloads::first_rank_of_each_stage(scenario.plan);
  if (scenario.inference && scenario.inference->prefill) {
    ranks.push_back(scenario.plan.ranks());
  }
  return ranks;
}

}  // namespace

Action run_command(Arguments& arguments) {
  const auto input = std::make_shared<ScenarioArguments>();
  const auto output = std::make_shared<ResultArguments>();
  input->declare(arguments);
  output->declare(arguments);
  arguments.example("lockstep run examples/llama3-405b-16k.json --set cluster.gpus=8192");
  return [=] {
    const analysis::Scenario scenario = analysis::resolve(input->source());
    output->deliver([&](const sim::ReplayOptions& options) { return run_with_remedies(scenario, options); },
                    shown_ranks(scenario), input->json);
  };
}

}  // namespace lockstep::cli
