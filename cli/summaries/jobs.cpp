#include "cli/summaries/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/console/output.hpp"
#include "cli/summaries/step.hpp"
#include "common/names.hpp"
#include "common/text.hpp"

namespace lockstep::cli {
namespace {

using analysis::JobResult;

Rows job_rows(const std::vector<JobResult>& jobs) {
  const bool has_runs =
      std::ranges::any_of(jobs, [](const JobResult& job) { return job.whole_run.has_value(); });
  Rows rows = {{"job", "GPUs", "alone", "step", "slowdown", "shortest", "longest", "tokens/s",
                has_runs ? "whole run" : ""}};
  for (const JobResult& job : jobs) {
    rows.push_back({printable(job.name), with_commas(job.step.trace->ranks()), pretty(job.alone),
                    pretty(job.step.time), fmt::format("{:.3f}", job.slowdown()),
                    pretty(job.shared ? job.shared->shortest : job.alone),
                    pretty(job.shared ? job.shared->longest : job.alone),
                    job.throughput ? abbreviated(job.throughput->tokens_per_s) : "",
                    job.whole_run ? pretty(job.whole_run->trials.mean.wall()) : "",
                    job.memory && !job.memory->fits ? "DOES NOT FIT" : ""});
  }
  return rows;
}

std::string blame_text(const analysis::JobsResult& result) {
  Rows rows;
  for (const JobResult& job : result.jobs) {
    if (job.slowed_by) {
      rows.push_back({printable(job.name), "by " + printable(result.jobs[job.slowed_by->job].name),
                      "on " + result.all.machine->router->link_name(job.slowed_by->links.front())});
    }
  }
  return rows.empty() ? "\nNo job slows another.\n" : "\nWhat slows each job most\n" + columns(rows, "lll");
}

}  // namespace

std::string jobs_summary(const analysis::RunResult& result) {
  const analysis::JobsResult& jobs = *result.jobs;
  const platforms::Cluster& cluster = result.scenario.cluster;
  std::string text = fmt::format("{} on {} of {} x {}, {} fabric\n\n",
                                 counted(static_cast<double>(jobs.jobs.size()), "job", "jobs"),
                                 with_commas(jobs.all.trace->ranks()), with_commas(*cluster.installed_gpus),
                                 cluster.gpu.name.value_or("GPU"), name_of(cluster.fabric.kind));
  text += columns(job_rows(jobs.jobs), "lrrrrrrrrl");
  text += fmt::format("  The mean slowdown over all their GPUs is {:.3f}.\n", jobs.mean_slowdown());
  text += blame_text(jobs) + network_summary(jobs.all.diagnosis);
  return text;
}

}  // namespace lockstep::cli
