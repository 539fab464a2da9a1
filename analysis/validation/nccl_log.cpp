#include "analysis/validation/nccl_log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/validation/nccl_tests.hpp"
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

/// The surrounding scenario's hardware, with the ranks and hosts that the test lists.
Scenario scenario_of(const NcclTest& test, const Surroundings& surroundings, const std::string& place,
                     Warnings& warnings) {
  ScenarioSource source = surroundings.base;
  source.set("degraded=null");
  int ranks = 0;
  int most_on_a_host = 0;
  for (const auto& [host, on_host] : test.ranks_on_host) {
    ranks += on_host;
    most_on_a_host = std::max(most_on_a_host, on_host);
  }
  const int usual_on_a_host =
      *resolve_measured(source, surroundings, Needs::Cluster, place).cluster.gpus_per_node;

  Surroundings as_logged = surroundings;
  if (ranks == 0) {
    warnings.push_back(place + ": the log lists no ranks, so the test is taken to have run on cluster.gpus");
  } else {
    as_logged.settings.push_back(fmt::format("cluster.gpus={}", ranks));
  }
  if (test.ranks_on_host.size() > 1 || most_on_a_host > usual_on_a_host) {
    as_logged.settings.push_back(fmt::format("cluster.gpus_per_node={}", most_on_a_host));
  }
  return resolve_measured(source, as_logged, Needs::Cluster, place);
}

/// The presets' names begin with the word that the driver uses: "a100-80gb" for "NVIDIA A100-SXM4-80GB".
void warn_of_other_device(const NcclTest& test, const platforms::Gpu& gpu, const std::string& name,
                          Warnings& warnings) {
  if (!gpu.name || test.device.empty() ||
      lower_case(test.device).find(lower_case(split(*gpu.name, '-').front())) != std::string::npos) {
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
  return mentions("# nThread") || mentions("# Using devices") || (mentions(" algbw ") && mentions(" busbw "));
}

std::vector<Measurement> read_nccl_log(std::string_view text, const std::string& name,
                                       const Surroundings& surroundings, Warnings& warnings) {
  std::vector<Measurement> measurements;
  for (const NcclTest& test : parse_nccl_tests(text, name)) {
    const std::string place = fmt::format("{}, line {}", name, test.line);
    const std::optional<workloads::CollectiveKind> kind = collective_of(test.program);
    if (!kind) {
      warnings.push_back(
          fmt::format("{}: {}_perf is not simulated, so its times are not used", place, test.program));
      continue;
    }
    const Scenario scenario = scenario_of(test, surroundings, place, warnings);
    if (scenario.cluster.gpus == 1) {
      warnings.push_back(place + ": a test on one GPU uses no link, so its times are not used");
      continue;
    }
    warn_of_other_device(test, scenario.cluster.gpu, name, warnings);
    for (const NcclTest::Point& point : test.points) {
      measurements.push_back(
          {fmt::format("{}, line {}", name, point.line),
           fmt::format("{} of {} on {} GPUs", name_of(*kind), pretty(point.bytes), scenario.cluster.gpus),
           name, "", scenario, CollectiveRun{*kind, point.bytes}, Metric::CollectiveTime, point.time.value});
    }
  }
  return measurements;
}

}  // namespace lockstep::analysis
