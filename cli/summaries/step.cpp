#include "cli/summaries/step.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/console/output.hpp"
#include "common/names.hpp"
#include "common/text.hpp"
#include "workloads/layers/model_counts.hpp"

namespace lockstep::cli {

namespace {

const std::map<std::string, std::string> part_labels = {
    {"compute", "compute"},
    {"recompute", "recomputation"},
    {"optimizer", "optimizer"},
    {"tp", "tensor-parallel traffic"},
    {"cp", "context-parallel traffic"},
    {"ep", "expert-parallel traffic"},
    {"pp", "pipeline traffic"},
    {"dp", "data-parallel traffic"},
    {"other_comm", "other traffic"},
    {"bubble", "pipeline bubble"},
    {"wait", "waiting for slower peers"},
};

std::string plan_text(const analysis::Scenario& scenario) {
  const workloads::Plan& plan = scenario.plan;
  std::string text = fmt::format("tp {}", plan.tp);
  text += plan.cp > 1 ? fmt::format(" x cp {}", plan.cp) : "";
  text += fmt::format(" x pp {} x dp {}", plan.pp, with_commas(*plan.dp));
  text += plan.ep > 1 ? fmt::format(", ep {}", plan.ep) : "";
  if (scenario.inference && scenario.inference->prefill) {
    const workloads::Plan own = prefill_plan(*scenario.inference, plan);
    text += fmt::format(", and {} for prefill at tp {} x pp {}",
                        counted(scenario.inference->prefill->gpus, "GPU", "GPUs"), own.tp, own.pp);
  }
  if (const auto& training = scenario.training) {
    text += fmt::format(", ZeRO-{}, {}; {} sequences of {} tokens a step", plan.zero,
                        name_of(training->precision), with_commas(training->global_batch),
                        with_commas(training->seq_len));
  }
  return text;
}

/// Such as "7, 8 x 14, 7".
std::string layer_split(const std::vector<workloads::StageMemory>& stages) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < stages.size(); first = last) {
    while (last < stages.size() && stages[last].layers == stages[first].layers) {
      ++last;
    }
    const size_t length = last - first;
    runs.push_back(std::to_string(stages[first].layers) +
                   (length > 1 ? fmt::format(" ({} stages)", length) : ""));
  }
  return join(runs);
}

Rows headline_rows(const analysis::RunResult& result) {
  Rows rows = {{"Step time", pretty(result.step->time)}};
  if (result.measured && result.measured->value > 0) {
    // Adding 0 turns a rounded -0.0 into +0.0.
    const double error_percent = std::round(1000 * (result.step->time / *result.measured - 1)) / 10 + 0.0;
    rows = {
        {"Replayed", fmt::format("{}, for all steps of the profile", pretty(result.step->time))},
        {"Measured", fmt::format("{}, so the error is {:+.1f}%", pretty(*result.measured), error_percent)}};
  }
  if (const auto& rate = result.throughput) {
    rows.push_back({"Throughput", abbreviated(rate->tokens_per_s) + " tokens/s"});
    rows.push_back({"Per GPU", fmt::format("{} TFLOP/s, MFU {}", three_figures(rate->tflops_per_gpu),
                                           percent(rate->mfu))});
  }
  if (const auto& memory = result.memory) {
    rows.push_back({"Peak memory", fmt::format("{} allocated, {} reserved, of {}, {}", pretty(memory->peak),
                                               pretty(memory->reserved), pretty(memory->capacity),
                                               memory->fits ? "fits" : "DOES NOT FIT")});
    if (memory->stages.size() > 1) {
      rows.push_back({"Layers by stage", layer_split(memory->stages)});
    }
  }
  return rows;
}

std::string shortage_text(const analysis::MemoryFit& memory) {
  Rows split;
  for (const auto& [name, size] : split_of(memory)) {
    split.push_back({name, pretty(size)});
  }
  Rows remedies;
  for (const analysis::Remedy& remedy : memory.remedies) {
    std::vector<std::string> options;
    for (const std::string& setting : remedy.settings) {
      options.push_back("--set " + (setting.ends_with(']') ? "'" + setting + "'" : setting));
    }
    remedies.push_back(
        {pretty(remedy.reserved), fmt::format("{:+.0f}%", 100 * remedy.slowdown), join(options, " ")});
  }
  return fmt::format("\nMemory of a GPU in stage {}\n{}\n", memory.fullest_stage, columns(split, "lr")) +
         (remedies.empty()
              ? "No simple change of plan makes it fit; use more GPUs, or try `lockstep search`.\n"
              : "The cheapest settings that would fit, with the change in step time\n" +
                    columns(remedies, "rrl"));
}

Rows breakdown_rows(const analysis::Step& step) {
  Rows rows;
  for (const auto& [name, time] : analysis::parts_of(step.breakdown)) {
    add_share_row(rows, label_of_part(name), time, step.time);
  }
  return rows;
}

std::string verdict(const analysis::Diagnosis& diagnosis) {
  switch (diagnosis.held_back_by) {
    case analysis::Culprit::Rank:
      return fmt::format("Held back by rank {}, whose kernels take {} longer than its peers'.\n",
                         diagnosis.rank, pretty(diagnosis.rank_excess));
    case analysis::Culprit::Link:
      return fmt::format("{} {} ({}), in use for {} of the time.\n",
                         diagnosis.link_excess.value > 0 ? "Held back by the link" : "The busiest link is",
                         diagnosis.link->name, diagnosis.link->tier, percent(diagnosis.link->mean_use));
    case analysis::Culprit::Nothing:
      break;
  }
  return "No rank or link holds the step back.\n";
}

}  // namespace

std::string percent(double fraction) {
  return fmt::format("{:.1f}%", 100 * fraction);
}

std::string printable(const std::string& name) {
  const std::string quoted = quote(name);
  return quoted == '"' + name + '"' ? name : quoted;
}

std::string label_of_part(const std::string& name) {
  return part_labels.at(name);
}

void add_share_row(Rows& rows, const std::string& label, Seconds part, Seconds whole) {
  constexpr double bar_width = 40;
  constexpr double least_shown = 0.0005;
  if (const double share = part / whole; share > least_shown) {
    rows.push_back({label, pretty(part), percent(share), std::string(std::lround(share * bar_width), '#')});
  }
}

std::string scenario_heading(const analysis::Scenario& scenario) {
  const platforms::Cluster& cluster = scenario.cluster;
  const bool in_one_node = cluster.gpus <= cluster.gpus_per_node;
  std::string fabric = in_one_node ? "" : name_of(cluster.fabric.kind) + " fabric, ";
  fabric += site_count(cluster) > 1 ? fmt::format("{} sites, ", site_count(cluster)) : "";
  const std::string hardware =
      fmt::format("{} x {}, {}{}", with_commas(cluster.gpus), cluster.gpu.name.value_or("GPU"), fabric,
                  scenario.software.name.value_or("custom software"));
  if (!scenario.model || !scenario.plan.dp) {
    return hardware + "\n";
  }
  const std::string model =
      scenario.model->name.value_or(abbreviated(parameters(*scenario.model)) + " model");
  return fmt::format("{} on {}\n{}\n", model, hardware, plan_text(scenario));
}

std::string step_summary(const analysis::RunResult& result) {
  std::string text = "\n" + columns(headline_rows(result), "ll");
  if (result.memory && !result.memory->fits) {
    text += shortage_text(*result.memory);
  }
  // The ranks of which a profile has no record would swamp the means.
  if (result.measured) {
    return text + network_summary(result.step->diagnosis) +
           "\nlockstep profile --on divides the step into its parts.\n";
  }
  text += "\nWhere the step goes (mean over GPUs; traffic only where nothing hides it)\n";
  text += columns(breakdown_rows(*result.step), "lrrl");
  if (site_count(result.scenario.cluster) > 1) {
    const Seconds crossing = result.step->breakdown.between_sites;
    text += fmt::format("  Of that traffic, {} ({} of the step) crosses between the sites.\n",
                        pretty(crossing), percent(crossing / result.step->time));
  }
  if (const workloads::Plan& plan = result.scenario.plan; plan.dp && plan.islands() > 1) {
    text += fmt::format(
        "  This is the mean step. What averaging only every {} steps does to the loss is not modelled.\n",
        with_commas(plan.sync_every));
  }
  constexpr double notable_share = 0.05;
  if (const double idle = result.step->breakdown.wait_for_host / result.step->time; idle >= notable_share) {
    text += fmt::format(
        "  For {} of the step, counted as compute, the GPUs wait for the CPU to launch kernels.\n"
        "  Larger micro-batches{} would shorten that.\n",
        percent(idle),
        result.scenario.training && !result.scenario.training->cuda_graphs ? " or training.cuda_graphs" : "");
  }
  text += network_summary(result.step->diagnosis);
  return text;
}

std::string note_if_approximated(const Json& figures) {
  return std::any_of(figures.begin(), figures.end(), analysis::names_an_approximation) ? approximation_note
                                                                                       : "";
}

std::string collective_summary(const analysis::Scenario& scenario, const analysis::CollectiveResult& result) {
  return fmt::format("{} of {} on {}\n", name_of(result.kind), pretty(result.bytes),
                     scenario_heading(scenario)) +
         columns({{"Time", pretty(result.time)},
                  {"Algorithm", name_of(result.algorithm)},
                  {"Algorithm bandwidth", pretty(result.algorithm_bandwidth)},
                  {"Bus bandwidth", pretty(result.bus_bandwidth)}},
                 "ll") +
         network_summary(result.diagnosis);
}

std::string capital_summary(const sim::Machine& machine) {
  const platforms::Capital& capital = machine.capital;
  const std::string gpus =
      capital.gpus ? fmt::format("{}: GPUs and hosts {}", dollars(*capital.total()), dollars(*capital.gpus))
                   : "set cluster.prices.gpu for the GPUs";
  return fmt::format("\nThe installed machine of {}\n  Price  {}, fabric {}, storage {}{}\n  Power  {} MW\n",
                     counted(*machine.cluster.installed_gpus, "GPU", "GPUs"), gpus, dollars(capital.fabric()),
                     dollars(capital.storage), capital.power > 0 ? ", site " + dollars(capital.power) : "",
                     three_figures(capital.power_mw));
}

std::string network_summary(const analysis::Diagnosis& diagnosis) {
  if (diagnosis.tiers.empty()) {
    return "";
  }
  Rows rows = {{"tier", "carried", "mean use", "peak use"}};
  for (const analysis::TierReport& tier : diagnosis.tiers) {
    rows.push_back({tier.name, pretty(tier.bytes), percent(tier.mean_use), percent(tier.peak_use)});
  }
  std::string text = "\nNetwork\n" + columns(rows, "lrrr");
  if (const auto& thinned = diagnosis.oversubscribed) {
    text += fmt::format("  The {} tier is oversubscribed {:g}:1.\n", thinned->first, thinned->second);
  }
  if (diagnosis.idle_gpus > 0) {
    text += fmt::format("  The job's segments leave {} GPUs idle in its {} NVLink domains.\n",
                        with_commas(diagnosis.idle_gpus), with_commas(diagnosis.domains));
  }
  return text + "  " + verdict(diagnosis);
}

}  // namespace lockstep::cli
