// Collectives alone, against their closed forms.
#include <cmath>

#include "sim/jobs.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

using sim::Algorithm;
using topology::LinkRole;
using Kind = workloads::CollectiveKind;

std::string gpus(int count, const std::string& more = "") {
  return R"("gpus": )" + std::to_string(count) + (more.empty() ? "" : ", " + more);
}

double time_of(Kind kind, double bytes, sim::Machine machine, Algorithm algorithm = Algorithm::Ring) {
  const auto trace = TraceBuilder(machine.cluster.gpus).collective(kind, bytes).trace;
  return sim::replay(trace, machine, {.algorithm = algorithm}).time.value;
}

TEST_CASE("a ring all-reduce takes 2(n-1)/n of size over bandwidth", "[collectives]") {
  const int ranks = GENERATE(3, 6, 7, 24, 72);
  const double volume = 2.0 * (ranks - 1) / ranks * 1e9;
  CHECK_THAT(time_of(Kind::AllReduce, 1e9, h100_machine(gpus(ranks, R"("gpus_per_node": 1)"))),
             near(volume / nic_rate));
  CHECK_THAT(time_of(Kind::AllReduce, 1e9, h100_machine(gpus(ranks))),
             near(volume / (ranks <= 8 ? nvlink_rate : 8 * nic_rate)));
}

TEST_CASE("a large reduce-scatter has no jump at any power of two", "[collectives]") {
  const auto time = [](double bytes) {
    return time_of(Kind::ReduceScatter, bytes,
                   h100_machine(gpus(2, R"("gpus_per_node": 1, "nic_bandwidth": "100Gb/s")")));
  };
  CHECK_THAT(time(12'935'233'536), near(0.517, 1e-3));
  for (const double size : {0x1p29, 0x1p31, 0x1p32}) {
    CHECK_THAT(time(size + 2) - time(size - 2), near(2 / 12.5e9, 1e-2));
  }
}

TEST_CASE("latency dominates a tiny collective", "[collectives]") {
  const Kind kind = GENERATE(Kind::AllReduce, Kind::AllGather, Kind::AllToAll, Kind::Broadcast);
  for (const int ranks : {7, 8}) {
    const double three = time_of(kind, 3, h100_machine(gpus(ranks), "megatron-core"), Algorithm::Auto);
    const double thousand = time_of(kind, 1000, h100_machine(gpus(ranks), "megatron-core"), Algorithm::Auto);
    CHECK(three > 5e-6);
    CHECK_THAT(thousand, near(three, 0.05));
  }
}

TEST_CASE("halving the bottleneck doubles a collective's time", "[collectives]") {
  const Kind kind = GENERATE(Kind::AllReduce, Kind::AllGather, Kind::AllToAll, Kind::Broadcast);
  const auto time = [&](const std::string& rate) {
    return time_of(kind, 64e9, h100_machine(gpus(32, R"("nic_bandwidth": ")" + rate + '"'), "megatron-core"),
                   kind == Kind::AllToAll ? Algorithm::Auto : Algorithm::Ring);
  };
  CHECK_THAT(time("50Gb/s") / time("100Gb/s"), near(2, 0.01));
}

TEST_CASE("each algorithm sends the bytes that it must, and no link exceeds its rate", "[collectives]") {
  struct Case {
    Kind kind;
    Algorithm algorithm;
    /// In buffers, over all 5 ranks.
    double sent;
  };
  const Case each =
      GENERATE(Case{Kind::AllReduce, Algorithm::Ring, 8}, Case{Kind::AllReduce, Algorithm::Tree, 8},
               Case{Kind::AllGather, Algorithm::Ring, 4}, Case{Kind::Broadcast, Algorithm::Ring, 4},
               Case{Kind::AllToAll, Algorithm::Direct, 4}, Case{Kind::AllReduce, Algorithm::Sharp, 5});
  sim::Machine machine = h100_machine(gpus(5, R"("gpus_per_node": 1, "fabric": {"sharp": true})"));
  const auto replay =
      sim::replay(TraceBuilder(5).collective(each.kind, 1e9).trace, machine, {.algorithm = each.algorithm});
  CHECK_THAT(bytes_on(LinkRole::Nic, replay, machine), near(2 * each.sent * 1e9));
  for (size_t link = 0; link < replay.links.size(); ++link) {
    const ByteRate capacity = machine.router->links()[link].capacity * (1 + 1e-9);
    CHECK(replay.links[link].peak <= capacity);
    CHECK(replay.links[link].bytes <= capacity * replay.time);
  }
}

TEST_CASE("a double tree sends at most twice the buffer through a NIC", "[collectives]") {
  const int nodes = GENERATE(2, 4, 7, 16, 33);
  CHECK_THAT(
      time_of(Kind::AllReduce, 1e9, h100_machine(gpus(nodes, R"("gpus_per_node": 1)")), Algorithm::Tree),
      near((nodes == 2 ? 1 : 2) * 1e9 / nic_rate));
}

TEST_CASE("the algorithm with the least time is chosen", "[collectives]") {
  const auto chosen = [](int ranks, double bytes) {
    sim::Machine machine = h100_machine(gpus(ranks), "megatron-core");
    return sim::replay(TraceBuilder(ranks).collective(Kind::AllReduce, bytes).trace, machine)
        .algorithms.front();
  };
  CHECK(chosen(8, 8e9) == Algorithm::Nvls);
  CHECK(chosen(512, 1e4) == Algorithm::Tree);
  CHECK_THAT(time_of(Kind::AllReduce, 1e9, h100_machine(gpus(8)), Algorithm::Nvls),
             near(1.125e9 / nvlink_rate));
  CHECK_THAT(refusal([] { time_of(Kind::AllGather, 1, h100_machine(gpus(8)), Algorithm::Tree); }),
             contains("choose from auto, ring"));
}

TEST_CASE("a GPU drives several NICs only as far as its host link allows", "[collectives]") {
  const auto time = [](int nics, const std::string& rate) {
    const std::string node = R"("gpus_per_node": 1, "nics_per_node": )" + std::to_string(nics) +
                             R"(, "nic_bandwidth": ")" + rate + '"';
    return time_of(Kind::AllGather, 64e9, h100_machine(gpus(4, node), "megatron-core"));
  };
  // PCIe 5.0 carries about 400 Gb/s.
  CHECK_THAT(time(4, "100Gb/s"), near(time(1, "400Gb/s"), 0.01));
  CHECK_THAT(time(8, "400Gb/s"), near(time(1, "400Gb/s"), 0.02));
}

TEST_CASE("so it does one NIC, with a warning", "[collectives]") {
  const std::string node = R"("gpus_per_node": 1, "nic_bandwidth": "800Gb/s")";
  CHECK_THAT(time_of(Kind::AllGather, 126e9, h100_machine(gpus(2, node))), near(1));
  for (const char* software : {"ideal", "megatron-core"}) {
    CHECK_THAT(h100_machine(gpus(2, node), software).warnings.at(0), contains("host link"));
    CHECK(h100_machine(gpus(16), software).warnings.empty());
  }
}

TEST_CASE("rings and trees use at most 32 of a rack's NICs", "[collectives]") {
  const std::string racks = R"("gpus_per_node": 4, "domain_gpus": 72, "nic_bandwidth": "10Gb/s",
                               "fabric": {"spreading_efficiency": 1})";
  CHECK_THAT(time_of(Kind::AllGather, 144e9, h100_machine(gpus(144, racks))), near(143 / (32 * 1.25)));
  CHECK_THAT(time_of(Kind::AllReduce, 1e9, h100_machine(gpus(144, racks)), Algorithm::Tree),
             near(1 / (32 * 1.25)));
}

TEST_CASE("with SHARP an all-gather and a reduce-scatter fill opposite ways, and so overlap",
          "[collectives]") {
  const std::string cluster = gpus(8, R"("gpus_per_node": 1, "fabric": {"sharp": true})");
  CHECK_THAT(time_of(Kind::AllGather, nic_rate, h100_machine(cluster), Algorithm::Sharp), near(1));
  sim::Machine machine = h100_machine(cluster);
  const auto both = TraceBuilder(8)
                        .collective(Kind::AllGather, nic_rate, {}, 1)
                        .collective(Kind::ReduceScatter, nic_rate, {}, 2)
                        .trace;
  CHECK_THAT(sim::replay(both, machine, {.algorithm = Algorithm::Sharp}).time.value, near(1 + 1.0 / 8));
  CHECK_THAT(sim::replay(both, machine, {.algorithm = Algorithm::Ring}).time.value, near(2 * 7.0 / 8));
  const std::string shared_nics = gpus(16, R"("nics_per_node": 4, "fabric": {"sharp": true})");
  CHECK_THAT(refusal([&] { time_of(Kind::AllGather, 1, h100_machine(shared_nics), Algorithm::Sharp); }),
             contains("cannot run"));
}

TEST_CASE("unusual nodes share their links as wired", "[collectives]") {
  const auto gather = [](int ranks, const std::string& keys) {
    return time_of(Kind::AllGather, 1e9, h100_machine(gpus(ranks, keys))) / (1e9 * (ranks - 1) / ranks);
  };
  CHECK_THAT(gather(32, R"("nics_per_node": 4)"), near(1 / (4 * nic_rate)));
  CHECK_THAT(gather(18, R"("gpus_per_node": 6)"), near(1 / (6 * nic_rate)));
  // The last node has four GPUs, so four rings; and the last leaf is half full.
  CHECK_THAT(gather(44, ""), near(1 / (4 * nic_rate)));
  // Rings in every order use all seven wires of a mesh.
  CHECK_THAT(gather(8, R"("scale_up": "mesh")"), near(1 / nvlink_rate));
  CHECK_THAT(gather(8, R"("scale_up": "pcie", "scale_up_bandwidth": "25GB/s")"), near(1 / 25e9));
}

}  // namespace
}  // namespace lockstep::test
