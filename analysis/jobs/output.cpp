// Several jobs as JSON.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/jobs/jobs.hpp"

namespace lockstep::analysis {
namespace {

Json spread_json(const JobResult& job) {
  const sim::SharedSteps steps =
      job.shared.value_or(sim::SharedSteps{.count = 1, .shortest = job.alone, .longest = job.alone});
  return {{"steps", steps.count},
          {"min_s", steps.shortest.value},
          {"max_s", steps.longest.value},
          {"deviation_s", steps.deviation.value},
          {"uncertainty_s", steps.uncertainty.value}};
}

Json job_json(const JobResult& job, const JobsResult& jobs) {
  const Diagnosis& alone = job.step.diagnosis;
  Json json = {
      {"name", job.name},
      {"gpus", job.step.trace->ranks()},
      {"alone_s", job.alone.value},
      {"slowdown", job.slowdown()},
      {"starved", job.is_starved()},
      {"step", to_json(job.step, job.throughput)},
      {"spread", spread_json(job)},
      {"placement", {{"nodes", alone.nodes}, {"domains", alone.domains}, {"idle_gpus", alone.idle_gpus}}}};
  if (job.slowed_by) {
    json["slowed_by"]["job"] = jobs.jobs[job.slowed_by->job].name;
    for (const topology::LinkId link : job.slowed_by->links) {
      json["slowed_by"]["links"].push_back(jobs.all.machine->router->link_name(link));
    }
  }
  if (job.memory) {
    json["memory"] = to_json(*job.memory);
  }
  if (job.whole_run) {
    json["run"] = to_json(*job.whole_run);
  }
  return json;
}

}  // namespace

void add_to_result(const JobsResult& jobs, Json& result) {
  double tokens_per_s = 0;
  double worst = 0;
  for (const JobResult& job : jobs.jobs) {
    result["jobs"].push_back(job_json(job, jobs));
    tokens_per_s += job.throughput ? job.throughput->tokens_per_s : 0;
    worst = std::max(worst, job.slowdown());
  }
  result["sharing"] = {
      {"mean_slowdown", jobs.mean_slowdown()}, {"worst_slowdown", worst}, {"tokens_per_s", tokens_per_s}};
}

}  // namespace lockstep::analysis
