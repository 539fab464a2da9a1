#include "analysis/validation/dispatch.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/step/step.hpp"
#include "analysis/validation/row_reader.hpp"
#include "common/text.hpp"
#include "workloads/layers/dispatch_sizes.hpp"
#include "workloads/trace/token_copies.hpp"

namespace lockstep::analysis {
namespace {

using workloads::TokenLibrary;

Scenario dispatch_cluster(const RowReader& cells, const Surroundings& surroundings) {
  ScenarioSource source = surroundings.base;
  // Some sources name only an architecture.
  const std::string gpu = lower_case(cells.text("gpu"));
  if (cells.has("gpu")) {
    source.set("cluster.gpu", gpu == "hopper" ? "h100-sxm" : gpu == "blackwell" ? "b200" : cells.text("gpu"));
  }
  source.set("cluster.gpus", cells.whole("ep"));
  if (cells.has("domain_gpus")) {
    source.set("cluster.domain_gpus", cells.whole("domain_gpus"));
  }
  if (cells.has("nic_gbps")) {
    source.set("cluster.nic_bandwidth", fmt::format("{}Gb/s", cells.positive("nic_gbps")));
  }
  return resolve_measured(source, surroundings, Needs::Cluster, cells.place());
}

DispatchRun dispatch_run(const RowReader& cells, int domains) {
  const size_t named = cells.choice("library", {"deepep", "hybrid-ep", "all-to-all"});
  const bool low_latency = cells.has("kernel") && cells.choice("kernel", {"normal", "low-latency"}) == 1;
  const TokenLibrary library = low_latency  ? TokenLibrary::DeepEpLowLatency
                               : named == 1 ? TokenLibrary::HybridEp
                                            : TokenLibrary::DeepEp;
  // In this table the groups of experts are the nodes.
  const int groups = cells.has("top_groups") ? domains : 1;
  const int top_k = cells.whole("top_k");
  return {.routing = {.library = library,
                      .tokens = cells.whole("tokens"),
                      .experts = cells.has("experts") || !low_latency ? cells.whole("experts") : top_k,
                      .top_k = top_k,
                      .groups = groups,
                      .top_groups = cells.has("top_groups") ? std::min(groups, cells.whole("top_groups")) : 1,
                      .combines = cells.choice("op", {"dispatch", "combine"}) == 1,
                      .sms = cells.has("sms") ? cells.whole("sms") : usual_sms(library)},
          .plain = named == 2,
          .copy = workloads::copy_size(cells.whole("hidden"), cells.named<Precision>("precision")),
          .whole_call = !cells.has("timed") || cells.choice("timed", {"kernel", "call"}) == 1};
}

}  // namespace

std::vector<Measurement> read_dispatch_table(std::string_view text, const std::string& name,
                                             const Surroundings& surroundings) {
  const Table table(text, name, {"library", "op", "precision", "tokens", "hidden", "top_k", "ep", "time_s"});
  std::vector<Measurement> measurements;
  for (const Table::Row& row : table.rows()) {
    const RowReader cells(table, row);
    Scenario scenario = dispatch_cluster(cells, surroundings);
    const int domains = (scenario.cluster.gpus - 1) / *scenario.cluster.domain_gpus + 1;
    measurements.push_back({.place = cells.place(),
                            .id = cells.has("id") ? cells.text("id") : cells.place(),
                            .source = cells.text("source"),
                            .scenario = std::move(scenario),
                            .metric = Metric::DispatchTime,
                            .value = cells.positive("time_s"),
                            .dispatch = dispatch_run(cells, domains)});
  }
  return measurements;
}

workloads::Trace dispatch_trace(const DispatchRun& run, int ranks) {
  using namespace workloads;
  const TokenRouting& routing = run.routing;
  const Bytes own_tokens = static_cast<double>(routing.tokens) * run.copy;
  Block block{"call"};
  const auto add = [&](const char* name, auto action) {
    block.operations.push_back({name, action, Purpose::Ep});
  };
  if (run.whole_call && !run.plain && routing.library == TokenLibrary::HybridEp) {
    if (!routing.combines) {
      add("routing map", Collective{CollectiveKind::AllGather, 0, routing_map_size(routing, ranks)});
    }
    // In a job, this copy is the pass that groups the tokens by expert.
    add("copy from the library's buffer",
        Compute{MemoryPass{2 * holders_reached(routing, ranks) * own_tokens, true}});
  }
  add("tokens", Collective{.kind = CollectiveKind::AllToAll,
                           .bytes = routing.top_k * own_tokens,
                           .routing = run.plain ? std::nullopt : std::optional(routing)});
  std::vector<int> group(ranks);
  std::iota(group.begin(), group.end(), 0);
  return {.program_of_rank = std::vector<int>(ranks),
          .blocks = {block},
          .communicators = {{"ep", false, {group}}}};
}

double predict_dispatch(const DispatchRun& run, const Scenario& scenario) {
  sim::Machine machine = machine_of(scenario);
  return sim::replay(dispatch_trace(run, scenario.cluster.gpus), machine, {.in_job = false}).time.value;
}

}  // namespace lockstep::analysis
