// lockstep topology: the installed network's parts, bisection, hops and cost, or its graph for other tools.
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "analysis/scenario/scenario.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/scenario_arguments.hpp"
#include "cli/console/output.hpp"
#include "common/input/files.hpp"
#include "common/names.hpp"
#include "common/text.hpp"
#include "platforms/capital.hpp"
#include "platforms/cluster_network.hpp"
#include "topology/exports/exports.hpp"
#include "topology/exports/summary.hpp"
#include "topology/imports/formats.hpp"

namespace lockstep::cli {
namespace {

using topology::Network;
using topology::Summary;

struct TopologyRequest {
  ScenarioArguments scenario;
  std::string format;
};

Json summary_json(const Network& network, const Summary& summary, const platforms::Capital& capital,
                  const Warnings& warnings) {
  Json levels = Json::array();
  for (const Summary::Level& level : summary.levels) {
    levels.push_back({{"name", level.name}, {"switches", level.switches}});
  }
  Json tiers = Json::array();
  for (const Summary::Tier& tier : summary.tiers) {
    tiers.push_back(
        {{"name", tier.name}, {"cables", tier.cables}, {"bandwidth_bytes_per_s", tier.bandwidth.value}});
  }
  return {{"format_version", analysis::format_version},
          {"nodes", network.nodes().count},
          {"gpus", network.nodes().all_gpus()},
          {"domains", network.domains()},
          {"nics", network.nics() / network.planes()},
          {"planes", network.planes()},
          {"sites", network.sites()},
          {"switches", summary.switches},
          {"cables", summary.cables},
          {"levels", levels},
          {"tiers", tiers},
          {"bisection_bytes_per_s", summary.bisection.value},
          {"full_bisection_bytes_per_s", summary.full_bisection.value},
          {"hops", {{"mean", summary.mean_hops}, {"max", summary.most_hops}}},
          {"cost_usd", capital.fabric()},
          {"cost_breakdown_usd",
           {{"switches", capital.switches},
            {"cables", capital.cables},
            {"nics", capital.nics},
            {"scale_up", capital.scale_up}}},
          {"capital", to_json(capital)},
          {"warnings", warnings}};
}

/// "72", or "32 to 64".
std::string domain_sizes(const Network& network) {
  std::set<int> sizes;
  for (int domain = 0; domain < network.domains(); ++domain) {
    sizes.insert(network.gpus_in(domain));
  }
  return with_commas(*sizes.begin()) + (sizes.size() > 1 ? " to " + with_commas(*sizes.rbegin()) : "");
}

std::string summary_text(const platforms::Cluster& cluster, const Network& network, const Summary& summary,
                         const platforms::Capital& capital) {
  const topology::Nodes& nodes = network.nodes();
  std::vector<std::string> levels;
  for (const Summary::Level& level : summary.levels) {
    levels.push_back(fmt::format("{} {}", with_commas(level.switches), level.name));
  }
  std::vector<std::vector<std::string>> facts = {
      {"Scale-up",
       fmt::format("{}, {} a GPU, in {} of {}", name_of(nodes.scale_up), pretty(nodes.scale_up_rate),
                   counted(network.domains(), "domain", "domains"), domain_sizes(network))}};
  std::vector<std::vector<std::string>> tiers = {{"Tier", "Cables", "One way"}};
  for (const Summary::Tier& tier : summary.tiers) {
    tiers.push_back({tier.name, with_commas(tier.cables), pretty(tier.bandwidth)});
  }
  if (summary.switches > 0) {
    facts.push_back(
        {"Fabric", fmt::format("{}, {}, {} routing", name_of(cluster.fabric.kind),
                               name_of(cluster.fabric.technology), name_of(cluster.fabric.routing))});
    if (network.sites() > 1) {
      facts.push_back({"Sites", fmt::format("{}, each with such a fabric", network.sites())});
    }
    if (network.planes() > 1) {
      facts.push_back({"Planes", fmt::format("{}, with ports of {}", network.planes(),
                                             pretty(nodes.nic_rate / network.planes()))});
    }
    if (const auto tier = network.oversubscribed_tier(cluster.fabric)) {
      facts.push_back(
          {"Thinned", fmt::format("the {} tier, {:g}:1", *tier, cluster.fabric.oversubscription)});
    }
    facts.push_back({"Switches", fmt::format("{} ({})", with_commas(summary.switches), join(levels))});
    facts.push_back({"Cables", with_commas(summary.cables)});
  }
  if (capital.fabric() > 0) {
    facts.push_back(
        {"Cost", fmt::format("{} (switches {}, cables {}, NICs {}{})", dollars(capital.fabric()),
                             dollars(capital.switches), dollars(capital.cables), dollars(capital.nics),
                             capital.scale_up > 0 ? ", scale-up racks " + dollars(capital.scale_up) : "")});
  }
  if (summary.most_hops > 0) {
    facts.push_back({"Hops", fmt::format("{} switches between NICs on average, {} at most",
                                         three_figures(summary.mean_hops), summary.most_hops)});
  }
  if (summary.full_bisection.value > 0) {
    facts.push_back(
        {"Bisection", fmt::format("{} one way, {}% of full", pretty(summary.bisection),
                                  three_figures(100 * (summary.bisection / summary.full_bisection)))});
  }
  return fmt::format("{} in {}, with {}\n\n", counted(nodes.all_gpus(), "GPU", "GPUs"),
                     counted(nodes.count, "node", "nodes"),
                     counted(network.nics() / network.planes(), "NIC", "NICs")) +
         columns(facts, "ll") + (summary.switches > 0 ? "\n" + columns(tiers, "lrr") : "");
}

std::optional<topology::ExportFormat> chosen_format(const TopologyRequest& request) {
  if (request.format.empty()) {
    return std::nullopt;
  }
  if (request.scenario.json) {
    throw InputError("--export and --json both write to standard output; give one");
  }
  try {
    return from_name<topology::ExportFormat>(request.format);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--export: {}", error.what()));
  }
}

void show(const TopologyRequest& request) {
  const std::optional<topology::ExportFormat> format = chosen_format(request);
  if (std::error_code absent; std::filesystem::is_regular_file(request.scenario.file, absent) &&
                              topology::is_fabric_dump(read_text(request.scenario.file))) {
    throw InputError(
        fmt::format("{} describes a fabric, and is no scenario; make one from it with lockstep import",
                    request.scenario.file));
  }
  const analysis::Scenario scenario = analysis::resolve(request.scenario.source(), analysis::Needs::Cluster);
  const platforms::Cluster& cluster = scenario.cluster;
  const Network network = [&] {
    const ProgressBar bar("Building the network");
    return build_network(cluster, scenario.degraded);
  }();
  Warnings warnings = scenario.warnings;
  warnings.insert(warnings.end(), network.notes().begin(), network.notes().end());
  const platforms::Capital capital = capital_of(cluster, network);
  warnings.insert(warnings.end(), capital.warnings.begin(), capital.warnings.end());
  if (format && network.sites() > 1) {
    warnings.emplace_back("the export has each site's fabric, but not the links between the sites");
  }
  warn(warnings);

  if (format) {
    // On a terminal, the text itself shows the progress.
    std::optional<ProgressBar> bar =
        isatty(STDOUT_FILENO) != 0 ? std::nullopt : std::make_optional<ProgressBar>("Exporting");
    export_network({network, latency_of(cluster.fabric), dense_peak_flops(cluster.gpu)}, *format, print,
                   bar ? bar->progress() : nullptr);
    return;
  }
  const Summary summary = [&] {
    ProgressBar bar("Measuring the network");
    return summarize(network, cluster.fabric.prices, bar.progress());
  }();
  if (request.scenario.json) {
    Json json = summary_json(network, summary, capital, warnings);
    if (const auto tier = network.oversubscribed_tier(cluster.fabric)) {
      json["oversubscribed_tier"] = *tier;
    }
    print_json(json);
  } else {
    print(summary_text(cluster, network, summary, capital));
  }
}

}  // namespace

Action topology_command(Arguments& arguments) {
  const auto request = std::make_shared<TopologyRequest>();
  request->scenario.declare(arguments);
  arguments.optional("--export", request->format, "Print the graph instead, as dot, graphml or simgrid-xml");
  arguments.example("lockstep topology examples/llama3-405b-16k.json --set cluster.fabric.kind=rail-only");
  return [request] { show(*request); };
}

}  // namespace lockstep::cli
