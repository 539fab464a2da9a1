#include "analysis/imports/launchers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "common/text.hpp"

namespace lockstep::analysis {

namespace {

using shell::Words;

/// The last value of an option, written as "--nodes 4", "--nodes=4" or "-N4".
std::optional<std::string> option_in(const Words& words, std::initializer_list<std::string_view> spellings) {
  std::optional<std::string> value;
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    const size_t equals = word.find('=');
    std::string name = word.substr(0, equals);
    std::ranges::replace(name, '_', '-');
    for (const std::string_view spelling : spellings) {
      if (name == spelling && (equals != std::string::npos || index + 1 < words.size())) {
        value = equals != std::string::npos ? word.substr(equals + 1) : words[index + 1];
      } else if (spelling.size() == 2 && word.starts_with(spelling) && shell::integer_in(word.substr(2))) {
        value = word.substr(2);
      }
    }
  }
  return value;
}

/// What the options of sbatch and srun say, each as it is written.
struct SlurmJob {
  std::optional<std::string> nodes;
  std::optional<std::string> tasks;
  std::optional<std::string> tasks_per_node;
  std::optional<std::string> gpus_per_node;

  explicit SlurmJob(const Words& options)
      : nodes(option_in(options, {"--nodes", "-N"})),
        tasks(option_in(options, {"--ntasks", "-n"})),
        tasks_per_node(option_in(options, {"--ntasks-per-node", "--tasks-per-node"})),
        gpus_per_node(option_in(options, {"--gpus-per-node"})) {
    // Such as "gpu:h100:8,nvme:1".
    for (const std::string& resource : split(option_in(options, {"--gres"}).value_or(""), ',')) {
      gpus_per_node = resource.starts_with("gpu:") ? resource : gpus_per_node;
    }
    if (gpus_per_node) {
      gpus_per_node->erase(0, gpus_per_node->rfind(':') + 1);
    }
  }
};

/// The words from a program's name up to the next launcher's. Nothing if it is not among them.
std::optional<Words> options_of(const Words& words, const Words& programs) {
  const Words launchers = {"srun",
                           "mpirun",
                           "mpiexec",
                           "deepspeed",
                           "torchrun",
                           "torch.distributed.run",
                           "torch.distributed.launch",
                           "singularity",
                           "apptainer",
                           "docker",
                           "numactl",
                           "nsys"};
  const auto is_among = [](const Words& names) {
    return [&names](const std::string& word) {
      return std::ranges::count(names, std::filesystem::path(word).filename().string()) > 0;
    };
  };
  const auto start = std::ranges::find_if(words, is_among(programs));
  return start == words.end()
             ? std::nullopt
             : std::optional(Words(start + 1, std::find_if(start + 1, words.end(), is_among(launchers))));
}

}  // namespace

std::string because_of(const shell::Gap& gap) {
  return fmt::format(
      "depends on {}. Only running the script could tell, and the run's log is exact: import that",
      gap.cause);
}

Words sbatch_options(const std::string& script) {
  Words options;
  for (const std::string& line : split(script, '\n')) {
    if (line.starts_with("#SBATCH")) {
      std::string rest = line.substr(0, line.find('#', 1));
      std::erase_if(rest, [](char letter) { return letter == '"' || letter == '\''; });
      const Words words = words_of(rest);
      options.insert(options.end(), words.begin() + 1, words.end());
    } else if (!trim(line).empty() && !trim(line).starts_with('#')) {
      break;  // As sbatch does.
    }
  }
  return options;
}

shell::Variables slurm_environment(const Words& sbatch) {
  SlurmJob job(sbatch);
  const std::optional<double> nodes = parse_number(job.nodes.value_or(""));
  if (const std::optional<double> on_node = parse_number(job.tasks_per_node.value_or(""));
      nodes && on_node && !job.tasks) {
    job.tasks = fmt::format("{:.0f}", *nodes * *on_node);
  }
  shell::Variables variables;
  for (const auto& [name, value] : {std::pair{"SLURM_NNODES", job.nodes},
                                    {"SLURM_JOB_NUM_NODES", job.nodes},
                                    {"SLURM_NTASKS", job.tasks},
                                    {"SLURM_NPROCS", job.tasks},
                                    {"SLURM_NTASKS_PER_NODE", job.tasks_per_node},
                                    {"SLURM_GPUS_PER_NODE", job.gpus_per_node},
                                    {"SLURM_GPUS_ON_NODE", job.gpus_per_node}}) {
    if (value) {
      variables[name] = {*value};
    }
  }
  return variables;
}

void read_launchers(const Words& sbatch, const shell::Command& launcher, const shell::Gaps& gaps,
                    Draft& draft) {
  const auto count = [&](const std::optional<std::string>& text, const char* what) {
    const shell::Gap* gap = gaps.in(text.value_or(""));
    const std::optional<std::int64_t> number = shell::integer_in(text.value_or(""));
    if (!number) {
      throw Unknown{fmt::format("{}: the number of {} {}", launcher.place, what,
                                gap != nullptr ? because_of(*gap)
                                : text         ? "is " + quote(*text) + ", and not one number"
                                               : "is not given")};
    }
    return static_cast<double>(*number);
  };
  const std::optional<Words> srun = options_of(launcher.words, {"srun"});
  const std::optional<Words> mpirun = options_of(launcher.words, {"mpirun", "mpiexec"});
  const std::optional<Words> torchrun = options_of(
      launcher.words, {"torchrun", "torch.distributed.run", "torch.distributed.launch", "deepspeed"});
  Words options = sbatch;
  std::ranges::copy(srun.value_or(Words{}), std::back_inserter(options));
  const SlurmJob job(options);

  std::optional<std::string> on_node = job.tasks_per_node ? job.tasks_per_node : job.gpus_per_node;
  if (torchrun) {
    on_node = option_in(*torchrun, {"--nproc-per-node", "--num-gpus"});
    on_node = !on_node || on_node == "gpu" || on_node == "auto" ? job.gpus_per_node : on_node;
  }
  draft.need("cluster.gpus", [&] {
    if (torchrun) {
      std::optional<std::string> nodes = option_in(*torchrun, {"--nnodes", "--num-nodes"});
      const bool has_other_hosts = option_in(*torchrun, {"--hostfile", "-H"}) ||
                                   std::ranges::any_of(*torchrun, [&](const std::string& word) {
                                     return gaps.exactly(word) != nullptr;
                                   });
      nodes = nodes || has_other_hosts || job.nodes.value_or("1") != "1" ? nodes : "1";
      return count(nodes, "nodes") * count(on_node, "GPUs of a node");
    }
    if (const std::optional<std::string> tasks =
            mpirun ? option_in(*mpirun, {"-np", "--np", "-n"}) : job.tasks) {
      if (!mpirun &&
          parse_number(*tasks) > parse_number(job.nodes.value_or("")).value_or(HUGE_VAL) *
                                     parse_number(job.tasks_per_node.value_or("")).value_or(HUGE_VAL)) {
        throw Unknown{launcher.place + ": Slurm is asked for more tasks than its nodes are to have"};
      }
      return count(tasks, "tasks");
    }
    return count(job.nodes, "nodes") * count(job.tasks_per_node, "tasks on a node");
  });
  draft.wish("cluster.gpus_per_node", [&] { return count(on_node, "GPUs of a node"); });
}

}  // namespace lockstep::analysis
