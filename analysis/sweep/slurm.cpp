#include "analysis/sweep/slurm.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <filesystem>

#include "common/errors.hpp"
#include "common/input/files.hpp"
#include "common/process/interruption.hpp"
#include "common/process/subprocess.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

/// Slurm's default MaxArraySize is 1001.
constexpr size_t most_tasks_by_default = 1000;

struct Job {
  std::string id;
  /// Empty unless the job went to another cluster.
  std::string cluster;

  /// Directs a Slurm command to the job's cluster.
  std::vector<std::string> command(std::vector<std::string> arguments) const {
    if (!cluster.empty()) {
      arguments.push_back("--clusters=" + cluster);
    }
    return arguments;
  }
};

/// sbatch reads '%' in a log's path as a pattern, and has no way to spell a backslash.
std::string log_pattern(const std::string& folder) {
  return folder.find('\\') == std::string::npos ? join(split(folder, '%'), "%%") + "/slurm/task-%a.log"
                                                : "/dev/null";
}

void check_options(const std::vector<std::string>& options) {
  for (const std::string& option : options) {
    if (!option.starts_with('-')) {
      throw InputError(
          fmt::format("--sbatch {} is no option; write it as in --sbatch=--partition=short", quote(option)));
    }
    if (option.starts_with("-a") || option.starts_with("--array") || option.starts_with("--wrap")) {
      throw InputError(fmt::format(
          "--sbatch {} would replace the sweep's job array; set its size with --jobs", quote(option)));
    }
  }
}

Job submit(const StudyFolder& folder, size_t tasks, const SlurmOptions& options) {
  const std::string path = std::filesystem::canonical(folder.path_of(".")).string();
  const std::string script = path + "/slurm/job.sh";
  prepare_folder(folder.path_of("slurm"));
  write_file(script, slurm_script(path, tasks, options));

  // The last of two like options wins, so the user's come after the defaults.
  std::vector<std::string> command = {"sbatch", "--job-name=lockstep-sweep", "--output=" + log_pattern(path)};
  command.insert(command.end(), options.sbatch_options.begin(), options.sbatch_options.end());
  command.insert(command.end(), {fmt::format("--array=0-{}", tasks - 1), "--parsable", script});
  const std::optional<ProgramOutput> answer = run_program(command);
  if (!answer) {
    throw InputError(
        "--slurm needs sbatch, which is not on PATH; run this on a login node, or leave --slurm out");
  }
  // --parsable prints "ID" or "ID;CLUSTER". A site's wrapper may print more before it.
  const std::vector<std::string> lines = split(trim(answer->out), '\n');
  const std::vector<std::string> words = split(lines.empty() ? "" : lines.back(), ';');
  if (answer->status != 0 || words.empty() || !parse_number(words.front())) {
    throw InputError(fmt::format("sbatch did not take the job; check --sbatch and --jobs. It said: {}",
                                 trim(answer->err + answer->out)));
  }
  return {words.front(), words.size() > 1 ? words[1] : ""};
}

/// Nothing if Slurm does not answer.
std::optional<bool> is_in_queue(const Job& job) {
  // SQUEUE_PARTITION and its kin filter the list even with --jobs, and a hidden job would seem to have ended.
  const auto answer = run_program_without(
      "SQUEUE_", job.command({"squeue", "--noheader", "--format=job %i", "--jobs=" + job.id}));
  if (answer && answer->status == 0) {
    return answer->out.find("job " + job.id) != std::string::npos;
  }
  // Slurm forgets a job a few minutes after its end.
  if (answer && answer->err.find("Invalid job id") != std::string::npos) {
    return false;
  }
  return std::nullopt;
}

void wait_for(const Job& job, const InterruptionWatch& interruption, const std::function<void()>& report) {
  // The pause grows, to spare a controller that many users share.
  constexpr int longest_pause_ms = 15'000;
  constexpr int most_silences = 20;
  int silences = 0;
  for (int pause_ms = 250;; pause_ms = std::min(pause_ms + pause_ms / 4, longest_pause_ms)) {
    interruption.check();
    poll(nullptr, 0, pause_ms);
    interruption.check();
    report();
    const std::optional<bool> queued = is_in_queue(job);
    if (queued == false) {
      return;
    }
    silences = queued ? 0 : silences + 1;
    if (silences == most_silences) {
      throw RunError(
          fmt::format("squeue does not answer about job {}; once the job has ended, run the same "
                      "command again to gather its results",
                      job.id));
    }
  }
}

}  // namespace

std::string slurm_script(const std::string& folder, size_t tasks, const SlurmOptions& options) {
  const std::string timeout = options.timeout ? " --timeout " + shell_word(exact(*options.timeout)) : "";
  return fmt::format(R"(#!/bin/sh
# One task of the job array that --slurm submits.
exec {} {} {} \
  --out {} \
  --part "$SLURM_ARRAY_TASK_ID/{}" --jobs "${{SLURM_CPUS_PER_TASK:-1}}"{}
)",
                     shell_word(options.program), options.command,
                     shell_word(folder + "/" + StudyFolder::study_file), shell_word(folder), tasks, timeout);
}

void simulate_points_on_slurm(const StudyFolder& folder, const std::vector<size_t>& points,
                              const SlurmOptions& options,
                              const std::function<void(const std::string&)>& submitted,
                              const Progress& progress) {
  check_options(options.sbatch_options);
  if (points.empty()) {
    return;
  }
  const size_t most_tasks = options.tasks > 0 ? options.tasks : most_tasks_by_default;
  const InterruptionWatch interruption;
  const Job job = submit(folder, std::min(points.size(), most_tasks), options);
  submitted(job.id);
  std::vector<size_t> waiting = points;
  try {
    wait_for(job, interruption, [&] {
      std::erase_if(waiting, [&](size_t point) { return folder.has(StudyFolder::point_file(point)); });
      progress(1 - static_cast<double>(waiting.size()) / static_cast<double>(points.size()));
    });
  } catch (const Interrupted&) {
    // SCANCEL_PARTITION and its kin could spare the job, and SCANCEL_INTERACTIVE would ask first.
    const auto answer = run_program_without("SCANCEL_", job.command({"scancel", job.id}));
    throw Interrupted(fmt::format("interrupted, and Slurm job {} {} cancelled", job.id,
                                  answer && answer->status == 0 ? "was" : "could not be"));
  }
}

}  // namespace lockstep::analysis
