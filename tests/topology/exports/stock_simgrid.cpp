// Exported platforms, loaded and run by SimGrid with no code of Lockstep's.
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xbt/log.h>

#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>

#include "common/input/files.hpp"
#include "support/files.hpp"
#include "support/test.hpp"
#include "topology/builders.hpp"

namespace lockstep::topology {
namespace {

using test::Design;
using test::near;
using test::nic_rate;

/// Of hosts.
using Pairs = std::vector<std::pair<std::string, std::string>>;

double run_engine(const std::string& platform, const Pairs& pairs, double bytes) {
  simgrid::s4u::Engine engine("test");
  xbt_log_control_set("root.thresh:warning");
  engine.load_platform(platform);
  engine.seal_platform();
  std::vector<simgrid::s4u::CommPtr> transfers;
  for (const auto& [from, to] : pairs) {
    transfers.push_back(simgrid::s4u::Comm::sendto_async(engine.host_by_name(from), engine.host_by_name(to),
                                                         static_cast<std::uint64_t>(bytes)));
  }
  engine.run();
  return simgrid::s4u::Engine::get_clock();
}

/// Sends `bytes` between all the pairs at once. A process can load only one platform, so a child does it.
double seconds_to_send(const Design& design, const Pairs& pairs, double bytes) {
  const test::ScratchFolder folder;
  const std::string platform = folder.write("platform.xml", design.exported(ExportFormat::SimgridXml));
  const pid_t child = fork();
  if (child == 0) {
    folder.write("seconds", fmt::format("{}", run_engine(platform, pairs, bytes)));
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(status == 0);
  return std::stod(read_bytes(folder.path() / "seconds"));
}

TEST_CASE("every family carries a NIC's rate between far corners in stock SimGrid", "[exports]") {
  Design design(static_cast<FabricKind>(GENERATE(range(0, 5))), 27, 2);
  design.spec.switch_ports = 14;
  CHECK_THAT(seconds_to_send(design, {{"node0/gpu0", "node26/gpu1"}}, nic_rate), near(1, 1e-4));
}

TEST_CASE("and so does every kind of node, even between GPUs that share a NIC", "[exports]") {
  using Row = std::pair<ScaleUp, double>;
  const Row row = GENERATE(Row{ScaleUp::Switch, test::nvlink_rate}, Row{ScaleUp::Mesh, test::nvlink_rate / 3},
                           Row{ScaleUp::Pairs, 63e9});
  Design design(FabricKind::FatTree, 2, 4);
  design.nodes.nics = 1;
  design.nodes.scale_up = row.first;
  CHECK_THAT(seconds_to_send(design, {{"node0/gpu0", "node0/gpu2"}}, row.second), near(1, 1e-4));
}

TEST_CASE("an exported tree keeps its latency, its oversubscription and its two directions", "[exports]") {
  Design design(FabricKind::FatTree, 8, 1);
  design.spec.nodes_per_leaf = 4;
  design.spec.oversubscription = 2;
  CHECK_THAT(seconds_to_send(design, {{"node0/gpu0", "node4/gpu0"}}, 500),
             near(3.7e-6 + 500 / nic_rate, 1e-3));
  Pairs pairs;
  for (int node = 0; node < 8; ++node) {
    pairs.emplace_back(fmt::format("node{}/gpu0", node), fmt::format("node{}/gpu0", (node + 4) % 8));
  }
  CHECK_THAT(seconds_to_send(design, pairs, nic_rate), near(2, 1e-4));
}

}  // namespace
}  // namespace lockstep::topology
