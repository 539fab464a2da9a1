#include "sim/jobs.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "common/input/presets.hpp"

namespace lockstep::test {

sim::Machine h100_machine(const std::string& cluster_keys, const std::string& software,
                          const platforms::Degraded& degraded) {
  Json keys = parse_json("{" + cluster_keys + "}", "the test");
  keys["gpu"] = expand_preset("h100-sxm", {Presets(platforms::resources(), "gpu")}, ".");
  auto cluster = read_keys<platforms::Cluster>(keys, "cluster");
  Problems problems;
  platforms::resolve(cluster, problems);
  problems.throw_if_any();
  return sim::build_machine(
      cluster, read_preset<platforms::Software>(platforms::resources(), "software", software), degraded, 1);
}

TraceBuilder::TraceBuilder(int ranks) {
  trace.streams = {"main", "second", "third"};
  trace.blocks.resize(ranks);
  trace.program_of_rank.resize(ranks);
  std::iota(trace.program_of_rank.begin(), trace.program_of_rank.end(), 0);
}

TraceBuilder& TraceBuilder::compute(int rank, Seconds duration) {
  trace.blocks[rank].operations.push_back({"work", workloads::Compute{Timed{duration}}});
  return *this;
}

TraceBuilder& TraceBuilder::collective(workloads::CollectiveKind kind, double bytes, std::vector<int> ranks,
                                       int stream) {
  ranks = ranks.empty() ? trace.program_of_rank : ranks;
  const workloads::Collective collective{kind, add_communicator(ranks, false), {bytes}};
  for (const int rank : ranks) {
    trace.blocks[rank].operations.push_back({"exchange", collective, workloads::Purpose::Dp, stream});
  }
  return *this;
}

TraceBuilder& TraceBuilder::send(int from, int to, double bytes, int stream) {
  const int pair = add_communicator({from, to}, true);
  const auto purpose = workloads::Purpose::Pp;
  trace.blocks[from].operations.push_back({"give", workloads::Send{pair, {bytes}}, purpose, stream});
  trace.blocks[to].operations.push_back({"take", workloads::Receive{pair, {bytes}}, purpose, stream});
  return *this;
}

int TraceBuilder::add_communicator(std::vector<int> ranks, bool pair) {
  const auto index = static_cast<int>(trace.communicators.size());
  trace.communicators.push_back({"group " + std::to_string(index), pair, {std::move(ranks)}});
  return index;
}

sim::Replay replay_rings(const workloads::Trace& trace, sim::Machine& machine) {
  return sim::replay(trace, machine, {.algorithm = sim::Algorithm::Ring});
}

double bytes_on(topology::LinkRole role, const sim::Replay& replay, const sim::Machine& machine) {
  double bytes = 0;
  for (size_t link = 0; link < replay.links.size(); ++link) {
    bytes += machine.router->links()[link].role == role ? replay.links[link].bytes.value : 0;
  }
  return bytes;
}

}  // namespace lockstep::test
