#include "analysis/validation/contention.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "analysis/step/step.hpp"
#include "analysis/validation/row_reader.hpp"
#include "common/input/table.hpp"
#include "common/text.hpp"
#include "workloads/formats/native/rank_list.hpp"

namespace lockstep::analysis {
namespace {

using Pairs = std::vector<std::vector<int>>;

constexpr size_t most_flows = 100'000;

/// In "1-3>0,8 4>5", each host on the left of a word sends to every other on its right.
Pairs parse_flows(const std::string& text, int hosts) {
  Pairs flows;
  for (const std::string& word : text.empty() ? std::vector<std::string>{} : split(text, ' ')) {
    const std::vector<std::string> sides = split(word, '>');
    if (sides.size() != 2) {
      throw InputError(
          fmt::format("{} is no list of flows; write senders and receivers as in 1-3>0,8", quote(word)));
    }
    const std::vector<int> receivers = workloads::parse_rank_list(sides[1]);
    for (const int from : workloads::parse_rank_list(sides[0])) {
      for (const int to : receivers) {
        if (std::max(from, to) >= hosts || flows.size() == most_flows) {
          throw InputError(fmt::format("{} is too much; use hosts below {}, and at most {} flows",
                                       quote(word), hosts, with_commas(most_flows)));
        }
        if (from != to) {
          flows.push_back({from, to});
        }
      }
    }
  }
  return flows;
}

class CaseReader : RowReader {
 public:
  using RowReader::RowReader;

  Measurement read(const Surroundings& surroundings) const {
    const std::string place = RowReader::place();
    ContentionRun run{flows("flows"),
                      flows("timed"),
                      {positive("flow_bytes")},
                      positive("round_trip_us") * microsecond,
                      text("pattern")};
    run.timed = run.timed.empty() ? run.flows : run.timed;
    return {
        .place = place,
        .id = text("id").empty() ? place : text("id"),
        .source = "simulated packets",
        .scenario = resolve_measured({scenario(), place, "."}, surroundings, Needs::Cluster, "its fabric"),
        .metric = Metric::Slowdown,
        .value = positive("slowdown_mean"),
        .contention = std::move(run)};
  }

 private:
  Pairs flows(const char* column) const {
    return parsed(column,
                  [hosts = whole("hosts")](const std::string& cell) { return parse_flows(cell, hosts); });
  }

  /// One cable joins a switch to each switch above it, as in the packet simulator's trees.
  Json fabric() const {
    const int leaves_in_pod = whole("hosts_per_pod") / whole("hosts_per_leaf");
    const int pods = whole("hosts") / whole("hosts_per_pod");
    // Its `spray` avoids congested paths, so it is what we call adaptive.
    constexpr std::array routings = {"ecmp", "adaptive", "adaptive", "spray"};
    return {{"nodes_per_leaf", whole("hosts_per_leaf")},
            {"nodes_per_pod", whole("hosts_per_pod")},
            {"switch_ports", 2 * whole("hosts_per_leaf")},
            {"spine_ports", pods > 1 ? std::max(2 * leaves_in_pod, pods) : leaves_in_pod},
            {"oversubscription", positive("oversubscription")},
            {"routing", routings[choice("routing", {"ecmp", "spray", "adaptive", "oblivious"})]},
            {"flows_per_pair", whole("flows_per_pair")},
            {"flow_control", choice("transport", {"nscc", "roce-pfc"}) == 0 ? "end-to-end" : "pfc"}};
  }

  Json scenario() const {
    Json scenario = {
        {"software", "ideal"},
        {"cluster",
         {{"gpu", "h100-sxm"}, {"gpus", whole("hosts")}, {"gpus_per_node", 1}, {"fabric", fabric()}}}};
    constexpr const char* uplink = "leaf0 -> spine0";
    if (!text("fault").empty()) {
      const bool is_slow = choice("fault", {"slow-uplink", "dead-uplink"}) == 0;
      scenario["degraded"][is_slow ? "slow_links" : "dead_links"].push_back(
          is_slow ? Json{{"link", uplink}, {"slowdown", 4}} : Json(uplink));
    }
    return scenario;
  }
};

/// Each flow is a send on a stream of its own.
workloads::Trace trace_of_sends(const Pairs& flows, Bytes bytes, int hosts) {
  workloads::Trace trace{.program_of_rank = std::vector<int>(hosts),
                         .blocks = std::vector<workloads::Block>(hosts)};
  std::iota(trace.program_of_rank.begin(), trace.program_of_rank.end(), 0);
  for (int flow = 0; flow < std::ssize(flows); ++flow) {
    const std::string name = fmt::format("flow {}", flow);
    trace.communicators.push_back({name, true, {flows[flow]}});
    trace.streams.push_back(name);
    trace.blocks[flows[flow][0]].operations.push_back(
        {name, workloads::Send{flow, bytes}, workloads::Purpose::OtherComm, flow + 1});
    trace.blocks[flows[flow][1]].operations.push_back(
        {name, workloads::Receive{flow, bytes}, workloads::Purpose::OtherComm, flow + 1});
  }
  return trace;
}

}  // namespace

std::vector<Measurement> read_contention_table(std::string_view text, const std::string& name,
                                               const Surroundings& surroundings) {
  const Table table(text, name,
                    {"hosts", "hosts_per_leaf", "hosts_per_pod", "oversubscription", "routing",
                     "flows_per_pair", "transport", "flow_bytes", "slowdown_mean", "round_trip_us", "flows"});
  std::vector<Measurement> cases;
  for (const Table::Row& row : table.rows()) {
    cases.push_back(CaseReader(table, row).read(surroundings));
  }
  return cases;
}

double predict_slowdown(const ContentionRun& run, Scenario scenario) {
  constexpr int hashes = 30;
  const int seeds = scenario.cluster.fabric.routing == topology::Routing::Ecmp ? hashes : 1;
  const workloads::Trace trace = trace_of_sends(run.flows, run.bytes, scenario.cluster.gpus);
  const std::set<std::vector<int>> timed(run.timed.begin(), run.timed.end());
  Seconds mean;
  for (int seed = 0; seed < seeds; ++seed, ++scenario.seed) {
    sim::Machine machine = machine_of(scenario);
    Seconds last;
    for (const sim::TransferRecord& flow :
         sim::replay(trace, machine, {.approximate = false, .recorded_transfers = run.flows.size()})
             .transfers) {
      last = timed.contains({flow.ranks.front(), flow.ranks.back()}) ? std::max(last, flow.end) : last;
    }
    mean += last / seeds;
  }
  scenario.degraded = {};
  sim::Machine healthy = machine_of(scenario);
  const int hosts = scenario.cluster.gpus;
  const Seconds alone = sim::replay(trace_of_sends({{0, hosts - 1}}, run.bytes, hosts), healthy).time;
  return (mean + run.round_trip) / (alone + run.round_trip);
}

}  // namespace lockstep::analysis
