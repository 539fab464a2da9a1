// Who took part in an nccl-tests run: splits, logs that were cut, and every real sample.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/validation/nccl_log.hpp"
#include "common/input/files.hpp"
#include "common/input/table.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

std::vector<Measurement> points_of(const std::string& log) {
  Warnings warnings;
  return read_nccl_log(log, "a.log", {ScenarioSource(Json::object(), "", "."), {"cluster.gpu=h100-sxm"}},
                       warnings);
}

/// An all-reduce of a gigabyte in 10 ms, on hosts of 4 GPUs. A rank's group is its number modulo `groups`.
std::string all_reduce_log(const std::vector<int>& listed, int groups, double group_size) {
  std::string log = "# Collective test starting: all_reduce_perf\n";
  for (const int rank : listed) {
    log += fmt::format("#  Rank {} Group {} Pid 7 on node{} device {} [0000:1b:00] NVIDIA H100 80GB HBM3\n",
                       rank, rank % groups, rank / 4, rank % 4);
  }
  return log + fmt::format(
                   "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong timestamp\n"
                   "1000000000 250000000 float sum -1 10000 100.00 {0:.2f} 0 10000 100.00 {0:.2f} 0 "
                   "2026-01-02 03:04:05\n",
                   200 * (group_size - 1) / group_size);
}

}  // namespace

TEST_CASE("Under NCCL_TESTS_SPLIT each group runs the collective apart", "[nccl]") {
  const Measurement point = points_of(all_reduce_log({0, 1, 2, 3, 4, 5, 6, 7}, 4, 2)).at(0);
  CHECK(point.scenario.cluster.gpus == 8);
  CHECK(point.collective->groups == std::vector<std::vector<int>>{{0, 4}, {1, 5}, {2, 6}, {3, 7}});
}

TEST_CASE("A log without some of its ranks' lines is read only if its bus bandwidth agrees", "[nccl]") {
  const Measurement point = points_of(all_reduce_log({0, 1, 14, 15}, 1, 16)).at(0);
  CHECK(point.scenario.cluster.gpus == 16);
  CHECK(point.scenario.cluster.gpus_per_node == 4);
  CHECK_THAT(test::refusal([] {
               points_of(all_reduce_log({0, 1, 2, 3}, 1, 16));
             }),
             test::contains("were cut"));
}

TEST_CASE("Every real log gives its ranks, its hosts and its times", "[nccl][.samples]") {
  const Table known(read_text(test::sample_file("nccl-tests/expected.csv")), "expected.csv", {"file"});
  REQUIRE(known.rows().size() >= 17);
  for (const Table::Row& row : known.rows()) {
    const std::string file = known.text(row, "file");
    if (file.ends_with(".csv")) {
      continue;
    }
    INFO(file);
    const Measurement last = points_of(read_text(test::sample_file("nccl-tests/" + file))).back();
    CHECK(name_of(last.collective->kind) == known.text(row, "op"));
    CHECK(last.scenario.cluster.gpus == known.number(row, "ranks"));
    CHECK(last.scenario.cluster.gpus / *last.scenario.cluster.gpus_per_node ==
          std::stoi(known.text(row, "nodes")));
    CHECK(std::max<size_t>(1, last.collective->groups.size()) == known.number(row, "groups"));
    CHECK(last.collective->bytes.value == known.number(row, "largest_bytes"));
    CHECK_THAT(last.value * 1e6, test::near(*known.number(row, "time_us_at_largest")));
  }
}

}  // namespace lockstep::analysis
