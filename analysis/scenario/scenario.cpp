#include "analysis/scenario/scenario.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/scenario/fault_tolerance.hpp"
#include "analysis/scenario/job_defaults.hpp"
#include "analysis/scenario/jobs.hpp"
#include "analysis/scenario/presets.hpp"
#include "analysis/scenario/sites.hpp"
#include "analysis/scenario/unused_keys.hpp"
#include "common/input/keys.hpp"
#include "common/limits.hpp"
#include "workloads/plan/layout.hpp"
#include "workloads/serving/serving.hpp"

namespace lockstep::analysis {

void describe(Keys& keys, CollectiveRun& collective) {
  keys.add("op", collective.kind, workloads::CollectiveKind::AllReduce, "Which collective to run");
  keys.require("bytes", collective.bytes, "The size of the whole buffer, as in nccl-tests");
  keys.add("algorithm", collective.algorithm, sim::Algorithm::Auto,
           "The algorithm to run it with (NCCL_ALGO)");
}

void describe(Keys& keys, Scenario& scenario) {
  keys.add("format_version", scenario.version, format_version,
           "The version of the scenario format that this file is written in", at_least(1));
  keys.optional("description", scenario.description,
                "A note on what the scenario is for. It does not change the result");
  keys.optional("model", scenario.model,
                "The transformer to simulate: a preset's name, the path of a Hugging Face config.json or of "
                "its folder, or an object");
  keys.require("cluster", scenario.cluster,
               "The hardware that the job runs on: a preset's name, the path of a file, or an object such as "
               "{\"gpu\": \"h100-sxm\", \"gpus\": 64}");
  keys.section("software", scenario.software,
               "The software profile, which says how close the framework comes to the hardware's limits. The "
               "default is megatron-core for training and tensorrt-llm for inference");
  keys.section("plan", scenario.plan,
               "The parallelism plan, which says how the model and the batch are divided among the GPUs");
  keys.optional("training", scenario.training, "The training job. A scenario has either this or `inference`");
  keys.optional("inference", scenario.inference, "The serving job. A scenario has either this or `training`");
  keys.section("degraded", scenario.degraded,
               "The GPUs, NICs, cables and switches that are slow or dead for the whole job");
  keys.optional("failures", scenario.failures,
                "The failures that interrupt a whole training run. Without this key, nothing fails");
  keys.optional("checkpoint", scenario.checkpoint, "When and how a whole training run saves checkpoints");
  keys.optional(
      "deadline", scenario.deadline,
      "If you set this, the result gives the probability that the whole run finishes within this time",
      positive);
  keys.add("trials", scenario.trials, 200,
           "How many times to simulate the whole run. Each trial draws its own random failures",
           between(1, limits::trials));
  keys.add("seed", scenario.seed, 1,
           "The seed for everything that is drawn at random. The same seed always gives the same result");
  keys.optional("exact", scenario.exact,
                "Set this to true to never approximate the replay, however long it takes, as `--exact` does");
  keys.section("algorithms", scenario.algorithms,
               "Forces the algorithm of the collectives of one kind of traffic, where it can run them");
  keys.optional("collective", scenario.collective,
                "One collective to time alone on all of the job's GPUs, in place of training or inference");
  keys.optional(
      "jobs", scenario.jobs,
      "Several jobs that run at once. `cluster.gpus` is then the whole machine, and each job takes free "
      "nodes, in the order of this list");
}

namespace {

/// Runs each check only if what it reads passed its own, so that one mistake is reported once.
class Checker {
 public:
  explicit Checker(Problems& problems) : problems_(problems) {}

  /// `section` is the one that the check vouches for, and `needed` are others that it reads.
  template <class Check>
  void run(const std::string& section, std::vector<std::string> needed, Check check) {
    needed.push_back(section);
    const auto is_sound = [&](const std::string& each) {
      return !failed_.contains(each) && !problems_.under(each);
    };
    const size_t before = problems_.count();
    const bool can_run = std::all_of(needed.begin(), needed.end(), is_sound);
    if (can_run) {
      problems_.attempt(check);
    }
    if (!can_run || problems_.count() > before) {
      failed_.insert(section);
    }
  }

 private:
  Problems& problems_;
  std::set<std::string> failed_;
};

std::optional<bool> usual_dtensor(const Scenario& scenario) {
  const bool is_pytorch = scenario.training && scenario.software.framework == platforms::Framework::Pytorch;
  return is_pytorch ? std::optional(true) : std::nullopt;
}

/// The GPUs that `plan` is for.
int planned_gpus(const Scenario& scenario) {
  return scenario.cluster.gpus -
         (scenario.inference && scenario.inference->prefill ? scenario.inference->prefill->gpus : 0);
}

void resolve_plan(Scenario& scenario, Problems& problems) {
  const int gpus = planned_gpus(scenario);
  const double replica = static_cast<double>(scenario.plan.tp) * scenario.plan.pp;
  if (gpus < scenario.cluster.gpus && (gpus < 1 || std::fmod(gpus, replica) != 0)) {
    problems.add("inference.prefill.gpus", fmt::format("leaves {} of cluster.gpus to decode, and plan.tp × "
                                                       "plan.pp needs a multiple of {}; change one of them",
                                                       std::max(0, gpus), replica));
    return;
  }
  workloads::resolve(scenario.plan, *scenario.model, gpus, problems, scenario.warnings);
}

void check_workload(Scenario& scenario, Checker& checker, Problems& problems) {
  if (!scenario.model && !problems.under("model")) {
    problems.add("model",
                 R"(this required key is missing; add a preset such as "llama3.1-8b" (see lockstep list))");
  }
  if (scenario.training.has_value() == scenario.inference.has_value()) {
    problems.add("training", scenario.training
                                 ? "a scenario has either training or inference; remove one"
                                 : R"(the job is missing; add "training": {"global_batch": ..., )"
                                   R"("seq_len": ...}, or "inference")");
  }
  checker.run("plan", {"model", "cluster.gpus"}, [&] {
    if (scenario.cluster.gpus > 0) {
      resolve_plan(scenario, problems);
    }
  });
  if (scenario.training) {
    scenario.plan.dtensor = scenario.plan.dtensor ? scenario.plan.dtensor : usual_dtensor(scenario);
    checker.run("training.precision", {"cluster"}, [&] {
      platforms::check_precision(scenario.cluster.gpu, scenario.training->precision, "training.precision",
                                 problems);
      if (scenario.training->attention_precision == Precision::Fp8) {
        platforms::check_precision(scenario.cluster.gpu, Precision::Fp8, "training.attention_precision",
                                   problems);
      }
      // MX formats came with the tensor cores that multiply in FP4.
      if (scenario.training->precision == Precision::Fp8 &&
          scenario.training->scaling == workloads::Scaling::Mx &&
          !platforms::peak_flops(scenario.cluster.gpu, Precision::Fp4)) {
        scenario.warnings.emplace_back(
            "training.scaling is mx, which this GPU has no hardware for; it is simulated as block");
      }
    });
  }
  checker.run("plan.dispatch_sms", {"cluster"}, [&] {
    if (const int cores = scenario.cluster.gpu.cores; scenario.plan.dispatch_sms > cores) {
      problems.add("plan.dispatch_sms", fmt::format("is {}, but the GPU has only {} SMs; lower it",
                                                    *scenario.plan.dispatch_sms, cores));
    }
  });
  if (scenario.inference && !workloads::is_weight_only(scenario.inference->precision)) {
    checker.run("inference.precision", {"cluster"}, [&] {
      platforms::check_precision(scenario.cluster.gpu, scenario.inference->precision, "inference.precision",
                                 problems);
    });
  }
  if (scenario.training && scenario.plan.dp) {
    checker.run("training", {"plan"}, [&] {
      check(*scenario.training, *scenario.model, scenario.plan, problems, scenario.warnings);
    });
    checker.run("training", {"plan", "cluster"}, [&] { check_sites_train_apart(scenario, problems); });
  }
  if (scenario.inference && scenario.plan.dp) {
    checker.run("inference", {"plan"}, [&] {
      check(*scenario.inference, *scenario.model, scenario.plan, problems, scenario.warnings);
    });
  }
  if ((scenario.failures || scenario.checkpoint || scenario.deadline) &&
      !(scenario.training && scenario.training->tokens)) {
    scenario.warnings.emplace_back(
        "failures, checkpoint and deadline apply to a whole run, so they have no effect without "
        "training.tokens");
  }
}

/// So that a collective can be swept on the cluster of any scenario.
void set_job_aside(Scenario& scenario) {
  if (scenario.training || scenario.inference) {
    scenario.warnings.push_back(fmt::format("the scenario has a collective, so its {} is not simulated",
                                            scenario.training ? "training" : "inference"));
  } else if (scenario.model || scenario.failures || scenario.checkpoint) {
    scenario.warnings.emplace_back(
        "the scenario has a collective, so its model, plan, failures and checkpoint have no effect");
  }
  scenario.training.reset();
  scenario.inference.reset();
}

void check_sections(Scenario& scenario, Needs needs, Problems& problems) {
  Checker checker(problems);
  if (!problems.under("failures")) {
    make_room_for_recovery(scenario);
  }
  scenario.plan.sites = scenario.training && !problems.under("cluster") ? site_count(scenario.cluster) : 1;
  if (!problems.under("plan")) {
    scenario.cluster.whole_runs =
        workloads::runs_to_keep_whole(scenario.plan, std::max(0, planned_gpus(scenario)));
  }
  checker.run("cluster", {}, [&] { check(scenario.cluster.gpu, "cluster.gpu", problems); });
  checker.run("cluster", {}, [&] { platforms::resolve(scenario.cluster, problems); });
  checker.run("degraded", {"cluster"}, [&] { check(scenario.degraded, scenario.cluster, problems); });
  checker.run("software", {}, [&] { check(scenario.software, problems); });
  if (scenario.model) {
    checker.run("model", {}, [&] { workloads::resolve(*scenario.model, problems); });
  }
  if (scenario.failures) {
    checker.run("failures", {}, [&] { check(*scenario.failures, problems); });
    checker.run("failures", {"cluster"}, [&] { check_spares(scenario, problems); });
  }
  if (scenario.checkpoint) {
    checker.run("checkpoint", {}, [&] { check(*scenario.checkpoint, problems); });
  }
  if (scenario.collective) {
    set_job_aside(scenario);
  } else if (needs == Needs::Workload && !scenario.jobs) {
    check_workload(scenario, checker, problems);
  }
}

/// `--set software.NUMBER=...` on a scenario that names no profile replaces the default profile as a whole.
void warn_of_bare_software(const ScenarioSource& source, Warnings& warnings) {
  const Json* software = find_member(source.document(), "software");
  if (software != nullptr && software->is_object() && !source.has("software.preset") &&
      !source.has("software.name")) {
    warnings.emplace_back(
        "software has no preset, so the numbers that it leaves out are generic ones; to change a fitted "
        "profile, also set software.preset, for example to megatron-core");
  }
}

/// A saved scenario has its GPU as an object, and every default written out. A name there was set later.
void warn_of_inherited_node(const ScenarioSource& source, Warnings& warnings) {
  const Json* cluster = find_member(source.document(), "cluster");
  const Json* gpu = cluster != nullptr ? find_member(*cluster, "gpu") : nullptr;
  const std::vector<std::string> node = {"cluster.gpus_per_node",      "cluster.nics_per_node",
                                         "cluster.nic_bandwidth",      "cluster.scale_up",
                                         "cluster.scale_up_bandwidth", "cluster.domain_gpus"};
  if (gpu != nullptr && gpu->is_string() && source.has("format_version") &&
      std::ranges::all_of(node, [&](const std::string& key) { return source.has(key); })) {
    warnings.push_back(fmt::format(
        "{} is put into the nodes of the saved scenario, and keeps their links; for its own, start from the "
        "original scenario, or set these to null: {}",
        brief(*gpu), join(node)));
  }
}

/// Another version's keys may mean other things, so nothing else is worth reporting.
void check_version(const ScenarioSource& source) {
  const Json* version = find_member(source.document(), "format_version");
  if (version != nullptr && version->is_number() && *version > format_version) {
    throw InputError(
        fmt::format("{}: format_version is {}, but this program reads up to {}; upgrade Lockstep",
                    source.name(), brief(*version), format_version));
  }
}

}  // namespace

Scenario resolve(const ScenarioSource& source, Needs needs) {
  check_version(source);
  ScenarioSource completed = source;
  if (!source.has("software")) {
    completed.set("software", source.has("inference") ? "tensorrt-llm" : "megatron-core");
  }
  Json document = (source.has("jobs") ? without_job_defaults(completed) : completed).document();
  document.erase("$schema");

  Problems problems;
  expand_presets(document, source.folder(), problems);
  Scenario scenario;
  Keys keys;
  describe(keys, scenario);
  keys.read(document, "", problems);
  check_sections(scenario, needs, problems);
  problems.throw_if_any(source.name());
  scenario.workload_unchecked = needs == Needs::Cluster;
  if (scenario.jobs && scenario.collective) {
    scenario.warnings.emplace_back("the scenario has a collective, so its jobs are not simulated");
    scenario.jobs.reset();
  } else if (needs == Needs::Workload && scenario.jobs) {
    resolve_jobs(scenario, source);
  } else if (needs == Needs::Workload) {
    warn_of_bare_software(source, scenario.warnings);
    warn_of_inherited_node(source, scenario.warnings);
    const Warnings unused = unused_key_warnings(scenario, {document, source.name(), source.folder()});
    scenario.warnings.insert(scenario.warnings.end(), unused.begin(), unused.end());
  }
  return scenario;
}

void require_one_job(const Scenario& scenario, const std::string& work) {
  if (scenario.jobs) {
    throw InputError(fmt::format(
        "jobs: {} is for a single job; give that job a scenario of its own, or use lockstep run or sweep",
        work));
  }
}

void require_workload(const Scenario& scenario) {
  require_one_job(scenario, "this command");
  if (scenario.workload_unchecked || !scenario.model || !(scenario.training || scenario.inference)) {
    throw InputError(
        "the scenario has no checked workload; resolve it with Needs::Workload, or pass a trace");
  }
}

Json to_json(const Scenario& scenario) {
  Json json;
  write_keys(scenario, json);
  // It goes on following the profile, if that is changed in the saved scenario.
  if (scenario.plan.dtensor == usual_dtensor(scenario)) {
    json["plan"].erase("dtensor");
  }
  return json;
}

}  // namespace lockstep::analysis
