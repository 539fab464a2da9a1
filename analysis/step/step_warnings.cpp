#include "analysis/step/step_warnings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "common/text.hpp"
#include "topology/network/nodes.hpp"
#include "workloads/plan/layout.hpp"

namespace lockstep::analysis {
namespace {

using Groups = std::vector<std::vector<int>>;

/// Groups that exchange so much that they belong inside one domain.
struct TightGroups {
  workloads::Purpose purpose;
  workloads::Group group;
  const char* name;
  const char* key;
};

constexpr std::array tight_groups = {
    TightGroups{workloads::Purpose::Tp, workloads::Group::Tp, "tensor-parallel", "plan.tp"},
    TightGroups{workloads::Purpose::Ep, workloads::Group::Ep, "expert", "plan.ep"}};

/// Megatron's default. It keeps each stage's ranks together, so no order has closer groups.
constexpr const char* closest_order = "tp-cp-dp-pp";

const Groups* groups_for(workloads::Purpose purpose, const workloads::Trace& trace) {
  for (const workloads::Block& block : trace.blocks) {
    for (const workloads::Operation& operation : block.operations) {
      const auto* collective = std::get_if<workloads::Collective>(&operation.action);
      if (collective != nullptr && operation.purpose == purpose) {
        return &trace.communicators[collective->communicator].groups;
      }
    }
  }
  return nullptr;
}

struct Spread {
  int gpus = 0;
  int domains = 0;
};

Spread widest_of(const Groups& groups, const sim::Machine& machine) {
  Spread widest;
  std::vector<int> domains;
  for (const std::vector<int>& group : groups) {
    domains.clear();
    for (const int rank : group) {
      domains.push_back(machine.router->domain_of(machine.gpu_of_rank[rank]));
    }
    std::sort(domains.begin(), domains.end());
    const auto count = static_cast<int>(std::unique(domains.begin(), domains.end()) - domains.begin());
    widest = count > widest.domains ? Spread{static_cast<int>(group.size()), count} : widest;
  }
  return widest;
}

/// What would put the groups in fewer domains; empty if they are spread as such groups usually are.
std::string remedy_for(const TightGroups& kind, Spread spread, const Scenario& scenario,
                       const sim::Machine& machine) {
  const topology::Nodes nodes = nodes_of(machine.cluster);
  int run = spread.gpus;
  if (workloads::Plan plan = scenario.plan; plan.dp && plan.ranks() == machine.cluster.gpus) {
    run = run_length(plan, kind.group);
    plan.order = closest_order;
    const int closest_run = run_length(plan, kind.group);
    const int fewest = closest_run <= nodes.domain_gpus
                           ? 1
                           : widest_of(communicator_of(plan, kind.group).groups, machine).domains;
    if (closest_run < run && fewest < spread.domains) {
      return fmt::format("with plan.order={} each could fit in {}", closest_order, fewest);
    }
  }
  if (run <= nodes.domain_gpus) {
    return fmt::format(
        "to keep them whole, set cluster.segment_gpus to a multiple of {}, and give the job enough domains "
        "with cluster.{}",
        run,
        lists_nodes(machine.cluster) ? (machine.cluster.nodelist ? "nodelist" : "placement")
                                     : "installed_gpus");
  }
  // Experts are commonly spread over several nodes, and may be divided evenly among racks on purpose.
  const std::optional<int> segment = machine.cluster.segment_gpus;
  if (kind.purpose == workloads::Purpose::Ep &&
      (nodes.domain_gpus == nodes.gpus || (segment && run % *segment == 0))) {
    return "";
  }
  return fmt::format(
      "a group reaches over {} ranks and a domain holds {}, so lower {} or raise cluster.domain_gpus, or use "
      "cluster.segment_gpus to divide the groups evenly",
      run, nodes.domain_gpus, kind.key);
}

void warn_of_split_groups(const Scenario& scenario, const Step& step, Warnings& warnings) {
  for (const TightGroups& kind : tight_groups) {
    const Groups* groups = groups_for(kind.purpose, *step.trace);
    const Spread spread = groups != nullptr ? widest_of(*groups, *step.machine) : Spread{};
    const std::string remedy = spread.domains > 1 ? remedy_for(kind, spread, scenario, *step.machine) : "";
    if (!remedy.empty()) {
      warnings.push_back(fmt::format("{} groups of {} GPUs are split over up to {} NVLink domains; {}",
                                     kind.name, spread.gpus, spread.domains, remedy));
    }
  }
}

/// `covers` tells which of the step's collectives the key is about.
template <class Covers>
void warn_if_unmet(const std::string& key, sim::Algorithm forced, const Step& step, Covers covers,
                   Warnings& warnings) {
  if (forced == sim::Algorithm::Auto) {
    return;
  }
  bool is_used = false;
  std::set<std::string> others;
  for (const sim::AlgorithmUse& use : step.algorithm_uses) {
    if (covers(use)) {
      is_used = is_used || use.algorithm == forced;
      if (use.algorithm != forced) {
        others.insert(fmt::format("{} as {}", name_of(use.kind), name_of(use.algorithm)));
      }
    }
  }
  if (!others.empty()) {
    warnings.push_back(fmt::format(
        "algorithms.{} is {}, which cannot run {} of those collectives; they ran {}{}", key, name_of(forced),
        is_used ? "some" : "any", join({others.begin(), others.end()}),
        forced == sim::Algorithm::Sharp && !step.machine->cluster.fabric.sharp ? "; set cluster.fabric.sharp"
                                                                               : ""));
  } else if (!is_used) {
    warnings.push_back(
        fmt::format("algorithms.{} has no effect, since it decides none of the step's collectives", key));
  }
}

void warn_of_unmet_algorithms(const Step& step, Warnings& warnings) {
  const sim::ForcedAlgorithms& forced = step.machine->algorithms;
  for (size_t index = 0; index < forced.by_purpose.size(); ++index) {
    const auto purpose = static_cast<workloads::Purpose>(index);
    const auto covers = [&](const sim::AlgorithmUse& use) { return use.purpose == purpose; };
    warn_if_unmet(name_of(purpose), forced.by_purpose[index], step, covers, warnings);
  }
  for (size_t index = 0; index < forced.by_kind.size(); ++index) {
    const auto kind = static_cast<workloads::CollectiveKind>(index);
    const auto covers = [&](const sim::AlgorithmUse& use) {
      return use.kind == kind && use.algorithm != forced.wishes(use.purpose, kind).front();
    };
    warn_if_unmet(name_of(kind), forced.by_kind[index], step, covers, warnings);
  }
}

void warn_of_hidden_jitter(const Step& step, Warnings& warnings) {
  const std::vector<double>& drawn = step.machine->jitter_of_rank;
  const double pace = sim::pace_of_slowest(*step.machine, *step.trace);
  if (!drawn.empty() && pace > 1 && std::ranges::max(drawn) <= pace) {
    warnings.emplace_back(
        "degraded.jitter has no effect: no GPU was drawn slower than the pace that software.speed_spread "
        "already sets; raise it, or set speed_spread to 0");
  }
}

/// The member of `cluster.fabric.background` that loads a link outside the scale-up domains.
std::string background_key_of(const topology::Link& link) {
  constexpr int across = topology::Link::across;
  if (link.joins_sites || link.role == topology::LinkRole::Nic) {
    return link.joins_sites ? "sites" : "nic";
  }
  if (link.stage == across) {
    return "lateral";
  }
  return link.stage == 1 || link.stage == 2 * across - 1 ? "leaf_spine" : "spine_core";
}

/// Only the replay shows which tiers a job's traffic crosses.
void warn_of_uncrossed_links(const Step& step, Warnings& warnings) {
  const platforms::Cluster& cluster = step.machine->cluster;
  const std::vector<topology::Link>& links = step.machine->router->links();
  std::set<std::string> loaded;
  bool leaves_site = false;
  for (size_t link = 0; link < step.links.size(); ++link) {
    if (step.links[link].bytes > Bytes{}) {
      leaves_site = leaves_site || links[link].joins_sites;
      if (links[link].background > 0) {
        loaded.insert(background_key_of(links[link]));
      }
    }
  }
  const auto warn_if = [&](bool applies, const std::string& key, const char* kind) {
    if (applies) {
      warnings.push_back(fmt::format("cluster.{} has no effect: the job's traffic crosses no {}", key, kind));
    }
  };
  warn_if(site_count(cluster) > 1 && !leaves_site, "sites.bandwidth", "link between sites");
  if (const double* everywhere = std::get_if<double>(&cluster.fabric.background)) {
    warn_if(*everywhere > 0 && loaded.empty(), "fabric.background", "link between two switches of a site");
    return;
  }
  const topology::Background loads = background_of(cluster.fabric);
  for (const auto& [key, load, kind] : {std::tuple{"nic", loads.nic, "link between a NIC and a leaf"},
                                        {"leaf_spine", loads.leaf_spine, "link between a leaf and a spine"},
                                        {"spine_core", loads.spine_core, "link above the spines"},
                                        {"lateral", loads.lateral, "link between switches of one level"},
                                        {"sites", loads.sites, "link between sites"}}) {
    warn_if(load > 0 && !loaded.contains(key), fmt::format("fabric.background.{}", key), kind);
  }
}

}  // namespace

Warnings step_warnings(const Scenario& scenario, const Step& step) {
  Warnings warnings = step.machine->warnings;
  warn_of_split_groups(scenario, step, warnings);
  warn_of_unmet_algorithms(step, warnings);
  warn_of_hidden_jitter(step, warnings);
  warn_of_uncrossed_links(step, warnings);
  warn_if_rough(step, warnings);
  return warnings;
}

void warn_if_rough(const Step& step, Warnings& warnings) {
  if (step.rough) {
    warnings.emplace_back(
        "the step time may be off by several percent, because the job is too uneven to approximate well and "
        "too large to replay exactly; use fewer GPUs or micro-batches for a closer figure");
  }
}

}  // namespace lockstep::analysis
