// Profiles whose figures can be worked out on paper, and real ones whose figures are known.
#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "analysis/profiles/comparison.hpp"
#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "common/input/files.hpp"
#include "common/input/table.hpp"
#include "common/text.hpp"
#include "support/files.hpp"
#include "support/test.hpp"
#include "workloads/formats/profiler/replayable.hpp"

namespace lockstep::analysis {
namespace {

namespace profiler = workloads::profiler;
using test::contains;
using test::near;
using test::refusal;

constexpr Seconds millisecond{1e-3};

Json gpu_event(const std::string& name, double start_ms, double end_ms, int stream = 7) {
  return {{"ph", "X"},
          {"cat", "kernel"},
          {"name", name},
          {"ts", 1e9 + 1000 * start_ms},
          {"dur", 1000 * (end_ms - start_ms)},
          {"args", {{"device", 0}, {"stream", stream}}}};
}

/// Of a gigabyte, between ranks 0 and 1.
Json all_reduce_event(double start_ms, double end_ms) {
  Json event = gpu_event("ncclDevKernel_AllReduce_Sum_f32_RING_LL", start_ms, end_ms, 20);
  event["args"].update({{"Collective name", "allreduce"},
                        {"In msg nelems", 250'000'000},
                        {"dtype", "Float"},
                        {"Process Group Name", "0"},
                        {"Process Group Ranks", "[0, 1]"}});
  return event;
}

std::string profile_text(int rank, const std::vector<Json>& events) {
  return Json{{"distributedInfo", {{"rank", rank}, {"world_size", 2}}}, {"traceEvents", events}}.dump(1);
}

/// Both ranks multiply, all-reduce, and then update for 5 ms. Rank 1 multiplies for 30 ms and rank 0 for 10.
/// The all-reduce itself takes 20 ms.
profiler::Profile two_ranks(double clock_of_rank_1_ms = 0) {
  const test::ScratchFolder folder;
  for (const int rank : {0, 1}) {
    const double zero = rank * clock_of_rank_1_ms;
    const double ready = zero + (rank == 0 ? 10 : 30);
    folder.write(fmt::format("{}.json", rank),
                 profile_text(rank, {gpu_event("sm90_gemm", zero, ready), all_reduce_event(ready, zero + 50),
                                     gpu_event("adam", zero + 50, zero + 55)}));
  }
  return profiler::read_profile(folder.path());
}

Scenario two_hosts(const std::string& nic) {
  const Json cluster = {{"gpu", "h100-sxm"}, {"gpus", 2}, {"gpus_per_node", 1}, {"nic_bandwidth", nic}};
  return resolve({{{"cluster", cluster}, {"software", "ideal"}}, "the test", "."}, Needs::Cluster);
}

}  // namespace

TEST_CASE("Communication is exposed where no kernel runs beside it", "[profile]") {
  const test::ScratchFolder folder;
  const std::vector<Json> events = {gpu_event("flash_fwd", 0, 4), gpu_event("gemm", 2, 6, 8),
                                    all_reduce_event(5, 9), gpu_event("add", 12, 13)};
  const RankSummary rank =
      summarize(profiler::read_profile(folder.write("a.json", profile_text(0, events)))).ranks[0];
  CHECK_THAT(rank.compute / millisecond, near(6 + 1));
  CHECK_THAT(rank.communication / millisecond, near(4));
  CHECK_THAT(rank.exposed_communication / millisecond, near(3));
  CHECK_THAT(rank.parts[StepPart::Idle] / millisecond, near(3));
  CHECK_THAT(rank.parts[StepPart::Attention] / rank.parts[StepPart::OtherKernels], near(4));
}

TEST_CASE("Work launched before the profiler started is no part of the profiled step", "[profile]") {
  // The GPU is a step behind its host. Each step multiplies for 6 ms and all-reduces for 4.
  std::vector<Json> events = {gpu_event("gemm", 0, 6), all_reduce_event(6, 10), gpu_event("gemm", 10, 16),
                              all_reduce_event(16, 20)};
  for (int number = 0; number < 4; ++number) {
    events[number]["args"]["correlation"] = number;
  }
  for (const int number : {2, 3}) {
    Json launch = gpu_event("cudaLaunchKernel", number, number + 0.01);
    launch.update({{"cat", "cuda_runtime"}, {"args", {{"correlation", number}}}});
    events.push_back(launch);
  }
  events.push_back(gpu_event("ProfilerStep#5", 0, 9));
  events.back()["cat"] = "user_annotation";

  const test::ScratchFolder folder;
  const ProfileSummary summary =
      summarize(profiler::read_profile(folder.write("a.json", profile_text(0, events))));
  CHECK_THAT(summary.ranks[0].compute / millisecond, near(2 * 6));
  CHECK_THAT(summary.mean_step()[StepPart::Matmuls] / millisecond, near(6));
  CHECK_THAT(summary.mean_step().total() / millisecond, near(6 + 4));
}

TEST_CASE("The rank that comes last is named, whatever its host's clock says", "[profile]") {
  const ProfileSummary summary = summarize(two_ranks(GENERATE(0.0, -25.0, 3.6e6)));
  CHECK(summary.straggler == 1);
  CHECK_THAT(summary.ranks[1].waited_for / millisecond, near(20, 1e-6));
}

TEST_CASE("A replay keeps the kernels' times, and simulates the collectives", "[profile]") {
  const profiler::Replayable profile = replayable(two_ranks(GENERATE(0.0, 3.6e6)));
  CHECK_THAT(profile.measured / millisecond, near(55, 1e-6));
  // Two ranks each send the whole gigabyte.
  const int gbps = GENERATE(100, 400);
  CHECK_THAT(run(two_hosts(fmt::format("{}Gb/s", gbps)), profile.trace).step->time / millisecond,
             near(30 + 8000.0 / gbps + 5, 0.005));
}

TEST_CASE("A send that names its peer is simulated, even if the peer has no trace", "[profile]") {
  const test::ScratchFolder folder;
  for (const int rank : GENERATE(std::vector{0, 1}, std::vector{0}, std::vector{1})) {
    Json event = all_reduce_event(0, 20);
    event["args"].update(
        {{"Collective name", rank == 0 ? "send" : "recv"}, {rank == 0 ? "Dst Rank" : "Src Rank", 1 - rank}});
    folder.write(fmt::format("{}.json", rank), profile_text(rank, {event, gpu_event("gemm", 20, 25)}));
  }
  CHECK_THAT(run(two_hosts("100Gb/s"), replayable(profiler::read_profile(folder.path())).trace).step->time /
                 millisecond,
             near(80 + 5, 0.005));
}

TEST_CASE("A comparison names the part that differs most", "[profile]") {
  const profiler::Profile profile = two_ranks();
  const ProfileComparison slower = compare(profile, summarize(profile), two_hosts("100Gb/s"));
  CHECK(slower.largest_difference() == StepPart::ExposedCommunication);
  CHECK_THAT((slower.simulated.total() - slower.measured.total()) / millisecond, near(80 - 20, 0.01));

  const Scenario job = test::small_scenario({"cluster.gpus=2"});
  CHECK_THAT(compare(profile, summarize(profile), job).simulated.total().value,
             near(run(job).step->time.value, 1e-6));
}

TEST_CASE("A profile that cannot be used is refused with the cause", "[profile]") {
  const test::ScratchFolder folder;
  const auto refused = [&](const std::string& text) {
    return refusal([&] { profiler::read_profile(folder.write("a.json", text)); });
  };
  const std::string whole = profile_text(0, {gpu_event("gemm", 0, 1)});
  CHECK_THAT(refused(whole.substr(0, whole.find("\"ts\""))), contains("a.json, line 11") && contains("ends"));
  CHECK_THAT(refused(profile_text(0, {gpu_event("gemm", 1, 0)})), contains("gemm") && contains("dur"));
  CHECK_THAT(refused(profile_text(0, {})), contains("no GPU kernel"));
  CHECK_THAT(refused(std::string(100'000, '[')), contains("nested"));
  folder.write("a.json", whole);
  folder.write("b.json", whole);
  CHECK_THAT(refusal([&] { profiler::read_profile(folder.path()); }), contains("both of rank 0"));
}

TEST_CASE("Real profiles give their known figures", "[profile][.samples]") {
  const Table known(read_text(test::sample_file("profiles/expected.csv")), "expected.csv", {"file"});
  REQUIRE(known.rows().size() >= 12);
  for (const Table::Row& row : known.rows()) {
    INFO(known.text(row, "file"));
    const RankSummary rank =
        summarize(profiler::read_profile(test::sample_file("profiles/" + known.text(row, "file")))).ranks[0];
    CHECK(rank.rank == known.number(row, "rank"));
    CHECK(rank.collectives == known.number(row, "collectives"));
    for (const auto& [column, time] : {std::pair{"mean_step_ms", rank.step},

                                       {"compute_ms", rank.compute},
                                       {"comm_ms", rank.communication},
                                       {"exposed_comm_ms", rank.exposed_communication}}) {
      CHECK_THAT(time / millisecond, near(*known.number(row, column), 0.001));
    }
  }
}

TEST_CASE("Real profiles of several ranks replay near their measured spans", "[profile][.samples]") {
  const auto [name, gpus] =
      GENERATE(std::pair{"dlrm-v100-8-ranks", 8}, std::pair{"sampled-2-ranks-of-128", 128});
  const profiler::Replayable profile =
      replayable(profiler::read_profile(test::sample_file("profiles/") + name));
  const Json cluster = {{"gpu", "a100-80gb"}, {"gpus", gpus}};
  const Scenario scenario = resolve({{{"cluster", cluster}}, "the test", "."}, Needs::Cluster);
  CHECK_THAT(run(scenario, profile.trace).step->time.value, near(profile.measured.value, 0.05));
}

}  // namespace lockstep::analysis
