#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/validation/measured_table.hpp"
#include "analysis/validation/nccl_log.hpp"
#include "analysis/validation/nccl_tests.hpp"
#include "common/input/files.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::analysis {
namespace {

using test::contains;
using test::near;
using test::refusal;

Surroundings on_one_node() {
  const Json scenario = {{"model", "llama3.1-8b"},
                         {"cluster", {{"gpu", "h100-sxm"}, {"gpus", 8}}},
                         {"training", {{"global_batch", 64}, {"seq_len", 4096}}}};
  return {ScenarioSource(scenario, "base.json", "."), {}};
}

std::vector<Measurement> table(const std::string& text, const Surroundings& surroundings = on_one_node()) {
  Warnings warnings;
  return read_measured_table(text, "runs.csv", surroundings, warnings);
}

const std::string header =
    "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n";

std::string ranks(int hosts, int on_each) {
  std::string lines;
  for (int rank = 0; rank < hosts * on_each; ++rank) {
    lines += fmt::format("#  Rank {} Group 0 Pid 7 on node{} device {} [0000:1b:00] NVIDIA H100 80GB HBM3\n",
                         rank, rank / on_each, rank % on_each);
  }
  return lines;
}

/// A gigabyte in 10 ms.
std::string row(const std::string& redop, int root, double busbw, const std::string& wrong = "0",
                const std::string& wrong_in_place = "0") {
  return fmt::format("1000000000 250000000 float {0} {1} 10000 100.00 {2} {3} 9000 111.11 {2} {4}\n", redop,
                     root, busbw, wrong, wrong_in_place);
}

}  // namespace

TEST_CASE("A row's cells override the scenario, and settings override the cells", "[measured]") {
  Surroundings surroundings = on_one_node();
  surroundings.settings = {"plan.zero=2"};
  const auto rows = table(
      "tp;Micro Batch;zero;dp_overlap;plan.bucket;step_s;peak_mem_gib\n"
      "2;4;1;FALSE;1GB;1,5;\n"
      ";;;;;2,5;60\n",
      surroundings);
  REQUIRE(rows.size() == 3);
  const workloads::Plan& plan = rows[0].scenario.plan;
  CHECK((plan.tp == 2 && plan.micro_batch == 4 && plan.zero == 2 && !plan.dp_overlap &&
         plan.bucket == gigabyte));
  CHECK(rows[0].value == 1.5);
  CHECK(rows[1].scenario.plan.tp == 1);
  CHECK(rows[1].scenario.model->layers == 32);
  CHECK(rows[2].metric == Metric::PeakMemory);
  CHECK(rows[2].value == 60 * gibibyte.value);
}

TEST_CASE("Tables of collectives and of inference are read in their units", "[measured]") {
  const auto collective = table("nodes,gpus_per_node,op,bytes,time_us\n2,4,all_gather,4096,30\n").front();
  CHECK(collective.scenario.cluster.gpus == 8);
  CHECK(collective.collective->kind == workloads::CollectiveKind::AllGather);
  CHECK_THAT(collective.value, near(30e-6));

  const auto inference = table("tp,input_tokens,output_tokens,metric,value\n8,128,1,ttft_ms,20\n").front();
  CHECK(inference.scenario.software.name == "tensorrt-llm");
  CHECK_THAT(inference.value, near(0.02));
}

TEST_CASE("A table that cannot be used is refused with its line", "[measured]") {
  const std::string bad_row = GENERATE("1,fast", "1,-2", "1,0", "1,", "3,1", "many,1", "1.5,1", "1,1,1");
  CHECK_THAT(refusal([&] { table("tp,step_s\n1,1\n" + bad_row + "\n"); }), contains("runs.csv, line 3"));
}

TEST_CASE("A table needs a measured column and a row, and a stray column is reported", "[measured]") {
  CHECK_THAT(refusal([] { table("tp,seconds\n1,1\n"); }), contains("step_s"));
  CHECK_THAT(refusal([] { table("tp,step_s\n"); }), contains("0 rows"));
  CHECK_THAT(refusal([] { table("plan.tpp,step_s\n1,1\n"); }), contains("line 2") && contains("plan.tpp"));
  Warnings warnings;
  read_measured_table("micro_bach,step_s\n2,1\n", "runs.csv", on_one_node(), warnings);
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings.front(), contains("micro_batch"));
}

TEST_CASE("A log gives its ranks, its hosts and its out-of-place times", "[nccl]") {
  const std::string log = "# Collective test starting: all_reduce_perf\n" + ranks(3, 4) + header +
                          "0 0 float sum -1 20.0 0.00 0.00 0 20.0 0.00 0.00 0\n"
                          "node0:12:12 [0] NCCL INFO Connected all rings\n" +
                          row("sum", -1, 183.33) + "# Collective test starting: sendrecv_perf\n" +
                          ranks(3, 4) + header + row("sum", -1, 100);
  REQUIRE(is_nccl_log(log));
  Warnings warnings;
  const auto points = read_nccl_log(log, "a.log", on_one_node(), warnings);
  REQUIRE(points.size() == 1);
  CHECK(points[0].scenario.cluster.gpus == 12);
  CHECK(points[0].scenario.cluster.gpus_per_node == 4);
  CHECK(points[0].collective->bytes == gigabyte);
  CHECK_THAT(points[0].value, near(0.01));
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings.front(), contains("sendrecv"));
}

TEST_CASE("An unnamed test is known by its columns and its bus bandwidth", "[nccl]") {
  const auto program = [](const std::string& last_row, const std::string& file = "a.log") {
    return parse_nccl_tests(ranks(1, 8) + header + last_row, file).front().program;
  };
  CHECK(program(row("sum", -1, 175)) == "all_reduce");
  CHECK(program(row("sum", -1, 87.5)) == "reduce_scatter");
  CHECK(program(row("none", -1, 87.5)) == "all_gather");
  CHECK(program(row("none", -1, 87.5, "0", "N/A")) == "alltoall");
  CHECK(program(row("none", 0, 100)) == "broadcast");
  CHECK(program(row("sum", 0, 100)) == "reduce");
  CHECK(program(row("none", -1, 87.5, "N/A", "N/A"), "all-to-all.txt") == "alltoall");
  CHECK_THAT(refusal([&] { program(row("none", -1, 87.5, "N/A", "N/A")); }), contains("a.log, line 9"));
}

TEST_CASE("A log that went through a terminal or a web page is read", "[nccl]") {
  const std::string row = "1000000000\u00a0250000000 float sum -1 \x1b[1;32m10000\x1b[0m 100.00 175.00 0";
  const auto tests = parse_nccl_tests(header + row + " 9000 111.11 194.44 0\n", "a.log");
  CHECK_THAT(tests.front().points.at(0).time.value, near(0.01));
}

TEST_CASE("Launchers' tags and a row cut in two by NCCL's messages are read through", "[nccl]") {
  const std::string tag = GENERATE("[1,0]<stdout>:", " 0: ", "node01: ", "2026-01-02T03:04:05Z ");
  const std::string log = tag + header + tag +
                          "1000000000 250000000 float sum -1node0:12:12 [0] NCCL INFO Launch\n" + tag +
                          "10000 100.00 175.00 0 9000 111.11 194.44 0\n";
  const auto tests = parse_nccl_tests(log, "a.log");
  REQUIRE(tests.front().points.size() == 1);
  CHECK_THAT(tests.front().points.front().time.value, near(0.01));
}

TEST_CASE("A log that cannot be read is refused with its line", "[nccl]") {
  const std::string bad_row =
      GENERATE("2000000000 500000000 float sum -1 20000 100.00", "20000",
               "2000000000 500000000 float sum -1 slow 100.00 175.00 0 20000 100.00 175.00 0",
               "2000000000 500000000 float sum -1 200 100.00 175.00 0 20000 100.00 175.00 0",
               "2e9x 500000000 float sum -1 20000 100.00 175.00 0 20000 100.00 175.00 0");
  CHECK_THAT(refusal([&] { parse_nccl_tests(header + row("sum", -1, 175) + bad_row, "a.log"); }),
             contains("a.log, line 3"));
  CHECK_THAT(refusal([] { parse_nccl_tests(header, "a.log"); }), contains("a.log, line 1"));
}

TEST_CASE("Real logs of every layout are read", "[nccl][.samples]") {
  struct Sample {
    std::string file;
    std::string first_program;
    size_t tests;
    size_t hosts;
    double last_time_us;
  };
  const Sample sample =
      GENERATE(Sample{"old-a100-1n-allgather.log", "all_gather", 1, 1, 33646},
               Sample{"old-a100-1n-allreduce.log", "all_reduce", 1, 1, 63896},
               Sample{"old-mpirun-tagged-a100-2n-allreduce.log", "all_reduce", 1, 2, 183834},
               Sample{"root-column-h100-1n-allreduce.log", "all_reduce", 1, 1, 62648},
               Sample{"v2.17-h100-10n-five-collectives.log", "all_reduce", 5, 10, 105854},
               Sample{"v2.17-h100-1n-five-collectives.log", "all_reduce", 5, 1, 62340.7});
  const std::string path = test::sample_file("nccl-tests/" + sample.file);
  const auto tests = parse_nccl_tests(read_text(path), "unhelpful.log");
  REQUIRE(tests.size() == sample.tests);
  CHECK(tests.front().program == sample.first_program);
  CHECK(tests.front().ranks_on_host.size() == sample.hosts);
  CHECK_THAT(tests.front().points.back().time / microsecond, near(sample.last_time_us));
}

}  // namespace lockstep::analysis
