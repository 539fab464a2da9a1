#include "analysis/scenario/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/scenario/job_defaults.hpp"
#include "common/input/presets.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"
#include "platforms/cluster_network.hpp"
#include "sim/jobs/together.hpp"

namespace lockstep {

template <>
struct detail::Codec<analysis::Verbatim> {
  static void read_value(analysis::Verbatim& value, const Json& json, Range, const std::string&, Problems&) {
    value.json = json.dump();
  }
  static void write(const analysis::Verbatim& value, Json& json) { json = Json::parse(value.json); }
  static void write_schema(Range, Json& schema) { schema["title"] = "as at the top level"; }
};

namespace analysis {
namespace {

constexpr size_t most_jobs = 256;
constexpr int no_job = -1;

void check_job(const JobSpec& job, const std::string& place, Problems& problems) {
  if (trim(job.name).empty()) {
    problems.add(place + ".name", "is empty; results refer to the job by its name");
  }
  if (job.trace && job.collective) {
    problems.add(place + ".trace", "the job also has a collective; remove one");
  }
  if (!trains(job) && (job.model || job.plan || job.training)) {
    problems.add(place, fmt::format("its {} takes the place of model, plan and training; remove those",
                                    job.trace ? "trace" : "collective"));
  }
}

void check_jobs(const Scenario& machine, const ScenarioSource& source) {
  const std::vector<JobSpec>& jobs = *machine.jobs;
  Problems problems;
  if (jobs.empty() || jobs.size() > most_jobs) {
    problems.add("jobs", fmt::format("lists {} jobs; list from 1 to {}", jobs.size(), most_jobs));
    problems.throw_if_any(source.name());
  }
  if (machine.inference) {
    problems.add("inference",
                 "cannot run beside jobs; save it with lockstep trace, and give a job that trace");
  }
  std::set<std::string> names;
  std::set<int> priorities;
  for (size_t index = 0; const JobSpec& job : jobs) {
    const std::string place = fmt::format("jobs.{}", index++);
    check_job(job, place, problems);
    priorities.insert(job.priority);
    if (!names.insert(lower_case(job.name)).second) {
      problems.add(place + ".name", quote(job.name) + " names an earlier job too; give each its own name");
    }
  }
  if (priorities.size() > sim::most_priorities) {
    problems.add("jobs", fmt::format("they have {} different priorities, and the limit is {}",
                                     priorities.size(), sim::most_priorities));
  }
  problems.throw_if_any(source.name());
}

/// The job's own keys, on top of those of the whole scenario.
ScenarioSource source_of_job(const JobSpec& job, const ScenarioSource& whole, int installed_gpus) {
  ScenarioSource source(whole.document(), fmt::format("{}, job {}", whole.name(), quote(job.name)),
                        whole.folder());
  Json keys;
  write_keys(job, keys);
  source.set("jobs", nullptr);
  source.set("degraded.slow_gpus", nullptr);
  source.set("cluster.gpus", job.gpus);
  source.set("cluster.installed_gpus", installed_gpus);
  for (const std::string key : {"placement", "nodelist"}) {
    if (job.placement || job.nodelist) {
      source.set("cluster." + key, keys.value(key, Json()));
    }
  }
  if (job.segment_gpus) {
    source.set("cluster.segment_gpus", *job.segment_gpus);
  }
  for (const std::string section : {"model", "software", "collective", "plan", "training"}) {
    const Json* usual = find_member(whole.document(), section);
    if (!keys.contains(section)) {
      continue;
    }
    if ((section == "plan" || section == "training") && usual != nullptr && keys[section].is_object()) {
      for (const auto& [key, value] : keys[section].items()) {
        source.set(section + "." + key, value);
      }
    } else {
      source.set(section, keys[section]);
    }
  }
  for (const char* section : {"model", "plan", "training", "failures", "checkpoint", "deadline"}) {
    if (!trains(job)) {
      source.set(section, nullptr);
    }
  }
  return source;
}

/// Gives the jobs their nodes, one after another.
class NodeAllocator {
 public:
  NodeAllocator(const Scenario& machine, std::string place)
      : machine_(machine),
        place_(std::move(place)),
        network_(build_network(machine.cluster, {})),
        job_of_node_(installed_nodes(machine.cluster), no_job) {}

  /// Refuses a job that could not fit whatever its plan.
  void check_room(int index) const {
    const int free = free_nodes();
    if (job(index).gpus > std::int64_t{free} * network_.nodes().gpus) {
      refuse(index,
             fmt::format("it needs {} GPUs, but the jobs before it leave {} in free nodes, of the machine's "
                         "{}; lower its gpus, or raise cluster.gpus",
                         with_commas(job(index).gpus), with_commas(free * network_.nodes().gpus),
                         with_commas(network_.nodes().all_gpus())));
    }
  }

  sim::Allocation allocate(int index, Scenario& own) {
    platforms::Cluster& cluster = own.cluster;
    cluster.spans_sites_evenly = own.plan.islands() > 1;
    own.plan.sites = own.plan.islands();
    for (const int owner : job_of_node_) {
      cluster.taken_nodes.push_back(owner != no_job);
    }
    sim::Allocation allocation;
    try {
      allocation = sim::allocate(cluster, network_, own.seed, own.warnings);
    } catch (const InputError& error) {
      refuse(index,
             fmt::format("it does not fit the {} free nodes: {}", with_commas(free_nodes()), error.what()));
    }
    for (const topology::GpuId gpu : allocation.gpu_of_rank) {
      const int node = gpu / network_.nodes().gpus;
      if (const int owner = std::exchange(job_of_node_[node], index); owner != no_job && owner != index) {
        refuse(index, fmt::format("it overlaps the job {} on {}; give it other nodes, or list it first",
                                  quote(job(owner).name), network_.node_name(node)));
      }
    }
    return allocation;
  }

 private:
  const JobSpec& job(int index) const { return (*machine_.jobs)[index]; }
  int free_nodes() const { return static_cast<int>(std::ranges::count(job_of_node_, no_job)); }

  [[noreturn]] void refuse(int index, const std::string& reason) const {
    throw InputError(fmt::format("{}: jobs.{}, {}: {}", place_, index, quote(job(index).name), reason));
  }

  const Scenario& machine_;
  std::string place_;
  topology::Network network_;
  std::vector<int> job_of_node_;
};

/// In a machine with jobs, a slow GPU is named by its number in the machine.
void take_slow_gpus(const Scenario& machine, const std::vector<topology::GpuId>& gpu_of_rank, Scenario& own) {
  for (const platforms::SlowGpu& slow : machine.degraded.slow_gpus) {
    if (const auto found = std::ranges::find(gpu_of_rank, slow.rank); found != gpu_of_rank.end()) {
      own.degraded.slow_gpus.push_back({static_cast<int>(found - gpu_of_rank.begin()), slow.slowdown});
    }
  }
}

/// A job's own scenario may find a key idle that the machine needs, or that the user has not set.
bool is_untrue_of_machine(const std::string& warning, const std::vector<Warnings>& of_job) {
  constexpr std::string_view verdict = " has no effect";
  const size_t end_of_key = warning.find(verdict);
  if (end_of_key == std::string::npos) {
    return false;
  }
  // Each job may have its own reason.
  const auto agrees = [claim = warning.substr(0, end_of_key + verdict.size())](const Warnings& own) {
    return std::ranges::any_of(own, [&](const std::string& each) { return each.starts_with(claim); });
  };
  const bool is_machines_key = warning.starts_with("cluster.") || warning.starts_with("trials");
  return warning.starts_with("cluster.installed_gpus") || warning.starts_with("seed") ||
         (is_machines_key && !std::ranges::all_of(of_job, agrees));
}

/// So that a saved result holds all that the job was run with.
void state_in_full(JobSpec& job) {
  const Json resolved = to_json(*job.scenario);
  const auto section = [&](const char* name) { return Verbatim{resolved[name].dump()}; };
  job.software = section("software");
  job.placement = job.scenario->cluster.placement;
  job.nodelist = job.scenario->cluster.nodelist;
  job.segment_gpus = job.scenario->cluster.segment_gpus;
  if (job.scenario->training) {
    job.model = section("model");
    job.plan = section("plan");
    job.training = section("training");
  }
}

}  // namespace

void describe(Keys& keys, JobSpec& job) {
  keys.require("name", job.name, "The name by which results refer to this job");
  keys.require("gpus", job.gpus, "How many GPUs it uses. It takes whole nodes", between(1, limits::gpus));
  keys.optional("placement", job.placement,
                "Which of the free nodes it gets: the first ones, a shuffle by the seed, or a list of node "
                "numbers. The default is `cluster.placement`",
                between(0, limits::gpus - 1));
  keys.optional("nodelist", job.nodelist, "Its nodes by name, as a Slurm hostlist, in place of `placement`");
  keys.optional("segment_gpus", job.segment_gpus,
                "How many GPUs it takes from each NVLink domain. The default is `cluster.segment_gpus`",
                between(1, limits::gpus));
  keys.add("priority", job.priority, 0,
           "Its traffic goes before that of jobs with a lower number, which get what is left of a link",
           between(-1000, 1000));
  keys.optional("model", job.model, "Its model. The default is the scenario's");
  keys.optional("plan", job.plan, "Its plan. Any key that it leaves out is as in the scenario's");
  keys.optional("software", job.software, "Its software profile. The default is the scenario's");
  keys.optional("training", job.training, "Its training. Any key that it leaves out is as in the scenario's");
  keys.optional("trace", job.trace,
                "The path of a saved trace, which it replays again and again in place of a model and a plan");
  keys.optional("collective", job.collective, "One collective that it runs again and again in their place");
}

void resolve_jobs(Scenario& machine, const ScenarioSource& source) {
  check_jobs(machine, source);
  NodeAllocator allocator(machine, source.name());
  std::vector<Warnings> warnings;
  size_t slow_gpus = 0;
  for (int index = 0; JobSpec & job : *machine.jobs) {
    allocator.check_room(index);
    Scenario own = resolve(source_of_job(job, source, *machine.cluster.installed_gpus),
                           job.trace ? Needs::Cluster : Needs::Workload);
    job.allocation = allocator.allocate(index++, own);
    take_slow_gpus(machine, job.allocation.gpu_of_rank, own);
    slow_gpus += own.degraded.slow_gpus.size();
    if (job.trace) {
      job.trace = std::filesystem::absolute(std::filesystem::path(source.folder()) / *job.trace)
                      .lexically_normal()
                      .string();
    }
    warnings.push_back(std::exchange(own.warnings, {}));
    job.scenario = std::make_shared<const Scenario>(std::move(own));
  }
  machine.warnings = untaken_defaults(machine, source);
  std::ranges::for_each(*machine.jobs, state_in_full);
  std::ranges::move(joint_warnings(*machine.jobs, warnings), std::back_inserter(machine.warnings));
  if (slow_gpus < machine.degraded.slow_gpus.size()) {
    machine.warnings.emplace_back("degraded.slow_gpus names a GPU of the machine that no job uses");
  }
}

Warnings joint_warnings(const std::vector<JobSpec>& jobs, const std::vector<Warnings>& of_job) {
  Warnings distinct;
  for (const Warnings& warnings : of_job) {
    std::ranges::copy_if(warnings, std::back_inserter(distinct), [&](const std::string& warning) {
      return std::ranges::count(distinct, warning) == 0;
    });
  }
  Warnings joint;
  for (const std::string& warning : distinct) {
    std::vector<std::string> names;
    for (size_t job = 0; job < jobs.size(); ++job) {
      if (std::ranges::count(of_job[job], warning) > 0) {
        names.push_back(quote(jobs[job].name));
      }
    }
    const bool is_of_all = names.size() == jobs.size();
    if (!is_untrue_of_machine(warning, of_job)) {
      joint.push_back(
          is_of_all ? warning
                    : fmt::format("{} {}: {}", names.size() > 1 ? "jobs" : "job", join(names), warning));
    }
  }
  return joint;
}

}  // namespace analysis
}  // namespace lockstep
