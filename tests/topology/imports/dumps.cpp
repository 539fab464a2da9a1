// What a cluster's own tools print: Slurm's other forms, InfiniBand's listings of ports, and nvidia-smi.
#include <fmt/core.h>

#include "common/input/files.hpp"
#include "common/input/table.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"
#include "topology/builders.hpp"
#include "topology/imports/node_matrix.hpp"

namespace lockstep::topology {
namespace {

test::Design design_in(const std::string& path, int gpus = 2) {
  test::Design design(FabricKind::File, 1, gpus);
  design.spec.file = path;
  return design;
}

std::string graph_of(const std::string& text) {
  const test::ScratchFolder folder;
  folder.write("racks.conf", "SwitchName=s0 Nodes=n[0-1]\nSwitchName=s1 Nodes=n[2-3]\n");
  return design_in(folder.write("fabric", text)).exported(ExportFormat::Graphml);
}

/// As `ibnetdiscover -p` prints them. Each host has an adapter of each of its speeds, on one switch.
std::string port_lines(const std::vector<std::vector<std::string>>& hosts) {
  std::string lines;
  for (int host = 0, port = 0; host < std::ssize(hosts); ++host) {
    for (int adapter = 0; const std::string& speed : hosts[host]) {
      ++port;
      lines += fmt::format("CA {0} 1 0x1{0:03} 4x {1} - SW 99 {0} 0x99 ( 'host{2} mlx5_{3}' - 'leaf' )\n",
                           port, speed, host, adapter++);
    }
  }
  return lines;
}

Network network_of_hosts(const std::vector<std::vector<std::string>>& hosts) {
  const test::ScratchFolder folder;
  return design_in(folder.write("fabric", port_lines(hosts))).network();
}

}  // namespace

TEST_CASE("Slurm's tree is the same in each of its forms", "[dumps]") {
  const std::string text = GENERATE(
      "Include racks.conf\nSwitchName=top Switches=s[0-1]\n",
      "SwitchName=s0 Level=0 LinkSpeed=1 Nodes=n[0-1]\nSwitchName=s1 Level=0 LinkSpeed=1 Nodes=n[2-3]\n"
      "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[0-3] Switches=s[0-1]\n",
      "---\n- topology: flat\n  flat: true\n- topology: ib\n  tree:\n    switches:\n"
      "      - {switch: s0, nodes: 'n[0-1]'}\n      - {switch: s1, nodes: 'n[2-3]'}\n"
      "      - {switch: top, children: 's[0-1]'}\n");
  CHECK(graph_of(text) ==
        graph_of("SwitchName=s0 Nodes=n[0-1]\nSwitchName=s1 Nodes=n[2-3]\nSwitchName=top Switches=s[0-1]\n"));
}

TEST_CASE("A broken dump is refused with its line", "[dumps]") {
  const std::string text =
      GENERATE("#\nInclude absent.conf\n", "Include racks.conf\nInclude racks.conf\n",
               "- topology: ib\n  three: {}\n", "GPU0 GPU1\nGPU0 X\n",
               "CA 1 1 0x11 4x NDR - SW 9 1 0x99 ( 'a mlx5_0' - 'leaf' )\nCA 2 1 0x12 4x NDR - SW 9");
  CHECK_THAT(test::refusal([&] { graph_of(text); }), test::contains("fabric, line 2"));
}

TEST_CASE("Storage adapters and CPU hosts are left out, however many there are", "[dumps]") {
  const Network network =
      network_of_hosts({{"NDR", "NDR", "HDR"}, {"NDR", "NDR", "HDR"}, {"NDR"}, {"NDR"}, {"NDR"}});
  CHECK(network.nodes().count == 2);
  CHECK(network.nics() == 4);
  CHECK_THAT(join(network.notes()), test::contains("mlx5_2") && test::contains("storage"));
}

TEST_CASE("A cable below its neighbours' rate is kept, and pointed out", "[dumps]") {
  const Network network = network_of_hosts({{"NDR", "NDR"}, {"NDR", "HDR"}, {"NDR", "NDR"}});
  CHECK(network.nics() == 6);
  CHECK_THAT(join(network.notes()), test::contains("host1 mlx5_1") && test::contains("200 of 400 Gb/s"));
}

TEST_CASE("A listing of ports is the same when it was copied from a web page or a terminal", "[dumps]") {
  const std::string plain = port_lines({{"NDR", "NDR"}, {"NDR", "NDR"}});
  CHECK(graph_of(join(split(plain, ' '), "\u00a0")) == graph_of(plain));
  CHECK(graph_of("\x1b[32m" + join(split(plain, '\n'), "\x1b[0m\n")) == graph_of(plain));
}

TEST_CASE("nvidia-smi's matrix tells how a node's GPUs are joined", "[dumps]") {
  using Row = std::tuple<std::string, std::string, ScaleUp>;
  const auto [to_partner, to_others, expected] =
      GENERATE(Row{"NV18", "NV18", ScaleUp::Switch}, Row{"NV4", "NV4", ScaleUp::Mesh},
               Row{"NV12", "SYS", ScaleUp::Pairs}, Row{"PIX", "SYS", ScaleUp::Pcie});
  const NodeMatrix node = parse_node_matrix(
      fmt::format("\tGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tNIC1\tCPU Affinity\n"
                  "GPU0\t X \t{0}\t{1}\t{1}\tPIX\tSYS\t0-7\nGPU1\t{0}\t X \t{1}\t{1}\tPIX\tSYS\t0-7\n"
                  "GPU2\t{1}\t{1}\t X \t{0}\tSYS\tSYS\t8-15\nGPU3\t{1}\t{1}\t{0}\t X \tSYS\tSYS\t8-15\n",
                  to_partner, to_others),
      "topo.txt");
  CHECK((node.gpus == 4 && node.nics == 1));
  CHECK(node.scale_up == expected);
}

TEST_CASE("Every real dump gives its known counts", "[dumps][.samples]") {
  const Table known(read_text(test::sample_file("fabrics/expected.csv")), "expected.csv", {"file"});
  REQUIRE(known.rows().size() >= 18);
  for (const Table::Row& row : known.rows()) {
    const std::string path = test::sample_file("fabrics/" + known.text(row, "file"));
    INFO(path);
    const auto check = [&](const char* column, double got) {
      CHECK_THAT(got, test::near(known.number(row, column).value_or(got)));
    };
    if (known.number(row, "gpus")) {
      const NodeMatrix node = parse_node_matrix(read_text(path), path);
      check("gpus", node.gpus);
      check("nics", node.nics);
      continue;
    }
    const test::Design design = design_in(path, 4);
    const Summary summary = design.summary();
    const Network network = design.network();
    check("nodes", network.nodes().count);
    check("switches", summary.switches);
    check("leaves", summary.levels.front().switches);
    check("blocks", summary.levels.front().switches);
    check("nics", network.nics());
    check("switch_cables", summary.cables - network.nics());
    ByteRate between_switches;
    ByteRate of_nics;
    for (CableId cable = 0; cable < network.nic_cable(network.nics()); ++cable) {
      (cable < network.nic_cable(0) ? between_switches : of_nics) += network.cables()[cable].rate;
    }
    check("switch_gbps_total", between_switches / gigabit_per_second);
    check("nic_gbps_total", of_nics / gigabit_per_second);
  }
}

}  // namespace lockstep::topology
