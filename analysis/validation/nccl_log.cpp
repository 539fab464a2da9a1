#include "analysis/validation/nccl_log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/validation/nccl_ranks.hpp"
#include "common/text.hpp"

namespace lockstep::analysis {
namespace {

std::optional<workloads::CollectiveKind> collective_of(const std::string& program) {
  const std::vector<std::string> kinds = all_names<workloads::CollectiveKind>();
  const auto found = std::find(kinds.begin(), kinds.end(), program == "alltoall" ? "all_to_all" : program);
  if (found == kinds.end()) {
    return std::nullopt;
  }
  return static_cast<workloads::CollectiveKind>(found - kinds.begin());
}

/// The surrounding scenario's hardware, with the test's ranks and hosts.
Scenario scenario_of(const NcclTest& test, const NcclRanks& ranks, const Surroundings& surroundings,
                     const std::string& place, Warnings& warnings) {
  ScenarioSource source = surroundings.base;
  source.set("degraded=null");
  Surroundings as_logged = surroundings;
  if (ranks.gpus) {
    const std::string logged = fmt::format("cluster.gpus={}", *ranks.gpus);
    if (std::ranges::any_of(as_logged.settings, [&](const std::string& each) {
          return each.starts_with("cluster.gpus=") && each != logged;
        })) {
      warnings.push_back(fmt::format("{}: the log gives {}, which is used in place of --set", place, logged));
    }
    as_logged.settings.push_back(logged);
  } else if (!source.has("cluster.gpus") &&
             join(as_logged.settings).find("cluster.gpus=") == std::string::npos) {
    throw InputError(place + ": the log has no Rank lines; add --set cluster.gpus with the number that ran");
  }
  Scenario scenario = resolve_measured(source, as_logged, Needs::Cluster, place);
  // A test on part of one node leaves the node as it is.
  if (ranks.on_a_host && (ranks.on_a_host < ranks.gpus || ranks.on_a_host > scenario.cluster.gpus_per_node)) {
    as_logged.settings.push_back(fmt::format("cluster.gpus_per_node={}", *ranks.on_a_host));
    scenario = resolve_measured(source, as_logged, Needs::Cluster, place);
  }
  const platforms::Cluster& cluster = scenario.cluster;
  if (!ranks.gpus && !could_have_run_on(test, cluster.gpus)) {
    throw InputError(fmt::format(
        "{}: the log lists no ranks, and its bus bandwidth is not that of cluster.gpus, {}; set that "
        "to the number that ran",
        place, cluster.gpus));
  }
  if (test.ranks.empty() || ranks.is_cut) {
    warnings.push_back(fmt::format(
        "{}: the log lists {}, so the test is taken to have run on {}, {} in a node", place,
        ranks.is_cut ? "only some of its ranks" : "no ranks",
        ranks.gpus ? with_commas(cluster.gpus) + " GPUs" : "cluster.gpus", *cluster.gpus_per_node));
  }
  if (cluster.domain_gpus > cluster.gpus_per_node && cluster.gpus > cluster.domain_gpus) {
    warnings.push_back(fmt::format(
        "{}: the log does not say which hosts share a rack, so each rack is taken to have {} of the "
        "ranks; if not, set cluster.domain_gpus",
        place, segment_of(cluster)));
  }
  return scenario;
}

void warn_of_other_device(const NcclTest& test, const platforms::Gpu& gpu, const std::string& name,
                          Warnings& warnings) {
  if (could_be(gpu, test.device)) {
    return;
  }
  const std::string warning = fmt::format("{} was measured on {}, but the scenario's cluster.gpu is {}", name,
                                          quote(test.device), quote(*gpu.name));
  if (std::find(warnings.begin(), warnings.end(), warning) == warnings.end()) {
    warnings.push_back(warning);
  }
}

}  // namespace

bool is_nccl_log(std::string_view text) {
  const auto mentions = [&](std::string_view words) { return text.find(words) != std::string_view::npos; };
  return trim(text).starts_with('{') || mentions("# nThread") || mentions("# Using devices") ||
         (mentions(" algbw ") && mentions(" busbw "));
}

std::vector<Measurement> read_nccl_log(std::string_view text, const std::string& name,
                                       const Surroundings& surroundings, Warnings& warnings) {
  std::vector<Measurement> measurements;
  for (const NcclTest& test : trim(text).starts_with('{') ? std::vector{parse_nccl_json(text, name)}
                                                          : parse_nccl_tests(text, name)) {
    const std::string place = fmt::format("{}, line {}", name, test.line);
    const std::optional<workloads::CollectiveKind> kind = collective_of(test.program);
    if (!kind) {
      warnings.push_back(
          fmt::format("{}: {}_perf is not simulated, so its times are not used", place, test.program));
      continue;
    }
    NcclRanks ranks;
    at_place(place, [&] { ranks = ranks_of(test); });
    const Scenario scenario = scenario_of(test, ranks, surroundings, place, warnings);
    const size_t groups = std::max<size_t>(1, ranks.groups.size());
    if (scenario.cluster.gpus / groups == 1) {
      warnings.push_back(place + ": a test on one GPU uses no link, so its times are not used");
      continue;
    }
    warn_of_other_device(test, scenario.cluster.gpu, name, warnings);
    for (const NcclTest::Point& point : test.points) {
      measurements.push_back(
          {fmt::format("{}, line {}", name, point.line),
           fmt::format("{} of {} on {} GPUs{}", name_of(*kind), pretty(point.bytes), scenario.cluster.gpus,
                       groups > 1 ? fmt::format(" in {} groups", groups) : ""),
           name, "", scenario, CollectiveRun{*kind, point.bytes, sim::Algorithm::Auto, ranks.groups},
           Metric::CollectiveTime, point.time.value});
    }
  }
  return measurements;
}

}  // namespace lockstep::analysis
