// Users' own fabrics: hostlists, the four formats, and what each has to assume.
#include "support/files.hpp"

#include <tuple>

#include "common/text.hpp"
#include "support/test.hpp"
#include "topology/builders.hpp"
#include "topology/network/hostlist.hpp"

namespace lockstep::topology {
namespace {

using test::contains;
using test::near;
using test::nic_rate;

/// Nodes of two GPUs and two NICs, on the fabric that `text` describes.
struct FileDesign : test::Design {
  explicit FileDesign(const std::string& text) : Design(FabricKind::File, 1, 2) {
    spec.file = folder.write("fabric", text);
  }

  test::ScratchFolder folder;
};

std::string cables_of(const Network& network) {
  std::vector<std::string> cables;
  for (CableId cable = 0; cable < network.nic_cable(network.nics()); ++cable) {
    cables.push_back(network.cable_name(cable) + " " + exact(network.cables()[cable].rate));
  }
  return join(cables, "\n");
}

TEST_CASE("a hostlist expands as Slurm's own parser expands it", "[files]") {
  using Row = std::pair<std::string, std::string>;
  const Row row =
      GENERATE(Row{"tux[0-3,12,18-20]", "tux0 tux1 tux2 tux3 tux12 tux18 tux19 tux20"},
               Row{"r[1-2]_b[09-10]", "r1_b09 r1_b10 r2_b09 r2_b10"}, Row{"n[9-10]", "n9 n10"},
               Row{"n[009-10]", "n009 n010"}, Row{"n[1-002]", "n1 n2"}, Row{"n[1-2][3-4]", "n13 n14 n23 n24"},
               Row{"a,,b c[7]", "a b c7"}, Row{"[1-2]", "1 2"});
  const std::vector<std::string> names = expand_hostlist(row.first);
  CHECK(join(names, " ") == row.second);
  CHECK(expand_hostlist(compress_hostlist(names)) == names);
}

TEST_CASE("a broken or boundless hostlist is refused", "[files]") {
  const char* list = GENERATE("n[3-1]", "n[]", "n[a-c]", "n[1-4:2]", "n[[1-2]]", "n[1-2", "n1]",
                              "n[0-99999999999]", "a[0-9999]b[0-9999]");
  CHECK_THAT(test::refusal([&] { expand_hostlist(list); }), contains(list));
}

const std::string slurm_tree = R"(# Two racks
SwitchName=s0 Nodes=dev[0-1]  # the first
switchname=s1 \
    NODES="dev2,dev3" LinkSpeed=900
SwitchName=top Switches=s[0-1]
)";

const std::string json_graph = R"({
  "nodes": ["dev[0-3]"],
  "switches": ["s[0-1]", "top"],
  "links": [
    {"from": "dev[0-1]", "to": "s0", "cables": 2},
    {"from": "s1", "to": "dev[2-3]", "cables": 2},
    {"from": "s[0-1]", "to": "top", "cables": 4, "bandwidth": "400Gb/s"}
  ]
})";

const std::string graphml = R"(<?xml version='1.0' encoding='utf-8'?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="d0" for="node" attr.name="kind" attr.type="string"><default>node</default></key>
  <key id="d1" for="edge" attr.name="cables" attr.type="long"><default>2</default></key>
  <graph edgedefault="undirected">
    <node id="dev0"/><node id="dev1"/><node id="dev2"/><node id="dev3"/>
    <node id="top"><data key="d0">switch</data></node>
    <node id="s0"><data key="d0">switch</data></node>
    <node id="s1"><data key="d0">switch</data></node>
    <edge source="dev0" target="s0"/><edge source="dev1" target="s0"/>
    <edge source="dev2" target="s1"/><edge source="s1" target="dev3"/>
    <edge source="s0" target="top"><data key="d1">4</data></edge>
    <edge source="s1" target="top"><data key="d1">4</data></edge>
  </graph>
</graphml>)";

const std::string ibnetdiscover = R"(vendid=0x2c9
Switch 8 "S-01"  # "MF0;leaf-a:MQM9700/U1" enhanced port 0 lid 1 lmc 0
[1] "H-11"[1](11)  # "gpu10 mlx5_0" lid 3 4xNDR
[2] "H-12"[1](12)  # "gpu9 mlx5_0" lid 4 2xHDR
[3] "S-02"[5]  # "Quantum Mellanox Technologies" lid 2 4xEDR
[8] "H-13"[1](13)  # "Mellanox Technologies Aggregation Node" lid 5 4xNDR

Switch 8 "S-02"  # "" base port 0 lid 2 lmc 0
[5] "S-01"[3]  # "MF0;leaf-a:MQM9700/U1" lid 1 4xEDR

Ca 1 "H-11"  # "gpu10 mlx5_0"
[1](11) "S-01"[1]  # lid 3 lmc 0 "MF0;leaf-a:MQM9700/U1" lid 1 4xNDR
Ca 1 "H-12"  # "gpu9 mlx5_0"
[1](12) "S-01"[2]  # lid 4 lmc 0 "MF0;leaf-a:MQM9700/U1" lid 1 2xHDR
Ca 1 "H-13"  # "Mellanox Technologies Aggregation Node"
[1](13) "S-01"[8]  # lid 5 lmc 0 "MF0;leaf-a:MQM9700/U1" lid 1 4xNDR
)";

TEST_CASE("one tree reads the same from Slurm, JSON and GraphML", "[files]") {
  const FileDesign design(GENERATE(slurm_tree, json_graph, graphml));
  CHECK(cables_of(design.network()) == cables_of(FileDesign(slurm_tree).network()));
  CHECK(design.summary().cables == 8 + 8);
  CHECK(test::route(*design.router(), 1, 7) ==
        test::Loads{{"dev0/nic1 -> s0", 1}, {"s0 -> top", 1}, {"top -> s1", 1}, {"s1 -> dev3/nic1", 1}});
}

TEST_CASE("Slurm's tree gets the cables that the scenario asks for, and says so", "[files]") {
  FileDesign design(slurm_tree);
  CHECK_THAT(join(design.network().notes()), contains("non-blocking") && contains("LinkSpeed"));
  design.spec.oversubscription = 8;
  CHECK_THAT(design.summary().bisection.value, near(4 * nic_rate / 8));
  CHECK_THAT(join(design.network().notes()), contains("oversubscribed 8"));
}

TEST_CASE("a node under two of Slurm's leaves has a NIC on each", "[files]") {
  const FileDesign design("SwitchName=rail0 Nodes=n[1-2]\nSwitchName=rail1 Nodes=n[1-2]\n");
  CHECK(test::route(*design.router(), 1, 3) == test::Loads{{"n1/nic1 -> rail1", 1}, {"rail1 -> n2/nic1", 1}});
}

TEST_CASE("Slurm's blocks pair up into the larger sizes", "[files]") {
  std::string text = "BlockSizes=2,4\n";
  for (const std::string block : {"a", "b", "c", "d"}) {
    text += "BlockName=" + block + " Nodes=" + block + "[1-3]\n";
  }
  const Summary summary = FileDesign(text).summary();
  CHECK(summary.switches == 4 + 2 + 1);
  CHECK_THAT(summary.mean_hops, near((5 * 1 + 6 * 3 + 12 * 5) / 23.0));
}

TEST_CASE("ibnetdiscover's hosts are in natural order, at their own rates", "[files]") {
  CHECK(cables_of(FileDesign(ibnetdiscover).network()) ==
        join({"leaf-a -> S-02 " + exact(100 * gigabit_per_second),
              "gpu9/nic0 -> leaf-a " + exact(100 * gigabit_per_second),
              "gpu10/nic0 -> leaf-a " + exact(400 * gigabit_per_second)},
             "\n"));
}

TEST_CASE("a broken file is refused with its line", "[files]") {
  // A sound file, what to replace in it and by what, and the message.
  using Row = std::tuple<std::string, std::string, std::string, std::string>;
  auto [text, sound, broken, message] = GENERATE(
      Row{slurm_tree, "dev[0-1]", "dev[0-1", "line 2: the list"},
      Row{slurm_tree, "NODES", "Node",
          "line 3: \"Node\" is not a key of topology.conf; did you mean \"Nodes\""},
      Row{slurm_tree, "s[0-1]", "s[0-2]", "line 5: switch \"s2\" has no line"},
      Row{slurm_tree, "s[0-1]", "s0,top", "line 5: the switches below \"top\" lead round in a circle"},
      Row{slurm_tree, "=top", "=S1", "line 5: switch \"S1\" is defined twice"},
      Row{slurm_tree, "SwitchName=top Switches", "BlockName=top Nodes", "line 5: it mixes"},
      Row{json_graph, "\"to\": \"top\"", "\"to\": \"tpo\"", "line 7: \"tpo\" is neither"},
      Row{json_graph, "\"400Gb/s\"", "400", "line 7: links.bandwidth"},
      Row{json_graph, "\"from\": \"s1\"", "\"from\": \"dev0\"",
          "line 6: \"dev0\" and \"dev2\" are both nodes"},
      Row{json_graph, "\"top\"]", "\n\"s1\"]", "line 4: switch \"s1\" is defined twice"},
      Row{json_graph, "\"links\":", "\"links\"", "line 4"},
      Row{graphml, "target=\"dev3\"", "target=\"dev4\"", "line 11: the edge's target"},
      Row{graphml, ">4<", ">0.5<", "line 12: \"cables\""},
      Row{graphml, "</graph>", "", "line 15: broken XML"},
      Row{ibnetdiscover, "4xEDR", "4xZDR", "line 5: \"4xzdr\" is not a known link speed"},
      Row{ibnetdiscover.substr(0, ibnetdiscover.rfind("Ca")), "", "", "line 6: \"H-13\" has no record"},
      Row{ibnetdiscover, "[2] \"H-12", "[4] \"H-12", "line 14: the record of \"S-01\", at line 2, lacks"},
      Row{ibnetdiscover, "[5] \"S-01\"[3]", "[5] \"S-01\"", "line 9: expected a port"},
      Row{"\nnode,switch\n", "node", "host", "line 2: \"host,switch\" starts none of the known formats"});
  const FileDesign design(text.replace(text.find(sound), sound.size(), broken));
  CHECK_THAT(test::refusal([&] { design.network(); }), contains("fabric, " + message));
}

TEST_CASE("so is a file of too many GPUs", "[files]") {
  FileDesign design("SwitchName=s Nodes=n[1-3000]");
  design.nodes.gpus = 1024;
  CHECK_THAT(test::refusal([&] { design.network(); }), contains("line 1: node \"n2049\" is past the limit"));
}

TEST_CASE("an exported graph reads back as the same fabric", "[files]") {
  test::Design design(static_cast<FabricKind>(GENERATE(range(0, 5))), 21, 2);
  design.spec.switch_ports = 14;
  design.spec.oversubscription = 3;
  CHECK(cables_of(FileDesign(design.exported(ExportFormat::Graphml)).network()) ==
        cables_of(design.network()));
}

TEST_CASE("names stay text in every export", "[files]") {
  const FileDesign design(
      R"({"nodes": ["a\"<&\\"], "switches": ["s"], "links": [{"from": "a\"<&\\", "to": "s"}]})");
  CHECK_THAT(design.exported(ExportFormat::Dot), contains(R"("a\"<&\\/nic0" -- "s")"));
  CHECK_THAT(design.exported(ExportFormat::SimgridXml), contains(R"(<host id="a&quot;&lt;&amp;\/gpu0")"));
  CHECK(FileDesign(design.exported(ExportFormat::Graphml)).network().node_name(0) == "a\"<&\\");
}

TEST_CASE("the real files from NVIDIA's topograph are read", "[files][.samples]") {
  // Nodes and switches. The InfiniBand fabric has 119 named hosts with three or four adapters.
  using Row = std::tuple<std::string, int, int>;
  const auto [name, nodes, switches] =
      GENERATE(Row{"slurm-tree.conf", 96, 12 + 6 + 1}, Row{"slurm-block.conf", 96, 12 + 6 + 3 + 1},
               Row{"ibnetdiscover-ndr.out", 119, 40});
  test::Design design(FabricKind::File, 1, 4);
  design.spec.file = test::sample_file("fabrics/" + name);
  CHECK(design.network().nodes().count == nodes);
  CHECK(design.summary().switches == switches);
  CHECK(design.summary().bisection > ByteRate{});
}

}  // namespace
}  // namespace lockstep::topology
