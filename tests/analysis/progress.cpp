// Long work tells how far it has come, so that the time left can be estimated.
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/plots/draw.hpp"
#include "analysis/run.hpp"
#include "analysis/scenarios.hpp"
#include "analysis/search/serving_layouts.hpp"
#include "analysis/step/fabric_table.hpp"
#include "analysis/step/step.hpp"
#include "analysis/step/trace_export.hpp"
#include "common/process/interruption.hpp"
#include "common/text.hpp"
#include "platforms/cluster_network.hpp"
#include "support/files.hpp"
#include "support/reports.hpp"
#include "support/test.hpp"
#include "topology/exports/exports.hpp"
#include "topology/exports/summary.hpp"
#include "workloads/formats/trace_folder.hpp"

namespace lockstep::test {
namespace {

using workloads::CollectiveKind;

/// The reports of each part of a simulation.
struct Parts {
  std::vector<std::string> names;
  std::map<std::string, Reports> reports;

  sim::ReplayOptions options() {
    return {.progress = [this](double done) { reports[names.at(names.size() - 1)].done.push_back(done); },
            .announce = [this](const char* name) { names.emplace_back(name); }};
  }
};

TEST_CASE("the routing of one large group reports from within", "[progress]") {
  const CollectiveKind kind = GENERATE(CollectiveKind::AllToAll, CollectiveKind::AllReduce);
  const std::string routing = GENERATE("adaptive", "ecmp");
  INFO(routing << ", kind " << static_cast<int>(kind));
  const analysis::Scenario scenario = small_scenario(
      {"cluster.gpus=1024", "training.global_batch=1024", "cluster.fabric.routing=" + routing});
  Parts parts;
  analysis::simulate_collective(scenario, kind, Bytes{1e9}, parts.options());
  CHECK(parts.names == Settings{"Routing", "Pricing kernels", "Folding", "Replaying"});
  CHECK(parts.reports["Routing"].only_rise());
  CHECK(parts.reports["Routing"].widest_gap() < 0.05);
}

TEST_CASE("listening to any simulation changes nothing, and hears only fractions", "[progress]") {
  const auto draw = GENERATE(random_job, random_sites, random_neighbours, random_whole_run, random_server);
  const Settings settings = draw(GENERATE(range(0, 4)));
  INFO(join(settings, " "));
  const analysis::Scenario scenario = small_scenario(settings);
  Parts parts;
  CHECK(to_json(analysis::run(scenario, parts.options())).dump() == to_json(analysis::run(scenario)).dump());
  CHECK_FALSE(parts.reports.empty());
  for (const auto& [name, reports] : parts.reports) {
    INFO(name);
    CHECK(reports.are_fractions());
  }
}

TEST_CASE("the tables of links report as they are written", "[progress]") {
  const analysis::RunResult result =
      analysis::run(small_scenario({"cluster.gpus=64", "training.global_batch=64"}));
  const analysis::Step& step = result.replayed();
  Reports of_links;
  Reports of_fabric;
  const std::string links = analysis::links_csv(step, *step.machine->router, of_links.progress());
  analysis::fabric_csv(result.scenario, step, of_fabric.progress());
  const auto rows = static_cast<double>(std::ranges::count(links, '\n') - 1);
  CHECK_THAT(of_links.widest_gap(), near(1 / rows));
  CHECK(of_fabric.done == of_links.done);
}

TEST_CASE("drawing reports before each figure", "[progress]") {
  const ScratchFolder folder;
  const analysis::RunResult result = analysis::run(small_scenario());
  folder.write("result.json", to_json(result).dump());
  folder.write("links.csv", analysis::links_csv(*result.step, *result.step->machine->router));
  folder.write("pipeline.csv", analysis::pipeline_csv(*result.step));
  Reports reports;
  const size_t figures = analysis::draw_folder(folder.path(), {}, reports.progress())["figures"].size();
  CHECK(reports.done.size() == figures);
  CHECK_THAT(reports.widest_gap(), near(1 / static_cast<double>(figures)));
}

TEST_CASE("a server reports within its load and within each trial of a rate", "[progress]") {
  Parts parts;
  analysis::run(small_scenario({"training=null", "cluster.gpus=1",
                                R"(inference={"input_tokens": 100, "output_tokens": 10,
                                   "load": {"requests_per_s": 50, "requests": 2000}, "targets": {"ttft": "1s"}})"}),
                parts.options());
  CHECK(parts.reports["Serving requests"].widest_gap() < 0.1);
}

TEST_CASE("a search of one serving layout reports before that layout is finished", "[progress]") {
  analysis::Sweep sweep{analysis::ScenarioSource::from_file(project_file("examples/serve-chat.json"))};
  amend(sweep, {"plan.tp=4", "plan.pp=1", "inference.load.requests=300000"}, {});
  const auto stop_on_the_way = [](double done) {
    if (done > 0 && done < 1) {
      throw Interrupted("seen");
    }
  };
  CHECK_THROWS_AS(rank_layouts(sweep, {}, stop_on_the_way), Interrupted);
}

TEST_CASE("the replays of a job that shrinks are a part of their own", "[progress]") {
  Parts parts;
  analysis::run(
      small_scenario({"cluster.gpus=32", "training.global_batch=32", "training.tokens=1e11", "trials=2",
                      R"(failures={"mtbf": "1h", "spares": 0, "repair": "2h",
                                             "without_spares": "shrink"})"}),
      parts.options());
  CHECK(std::ranges::count(parts.names, "Replaying smaller jobs") > 0);
  CHECK(parts.reports["Replaying smaller jobs"].only_rise());
  CHECK(parts.names.back() == "Running trials");
  CHECK(parts.reports["Running trials"].done == std::vector{0.0, 0.5, 1.0});
}

TEST_CASE("rehearsals report while the ranks are folded", "[progress]") {
  Parts parts;
  sim::ReplayOptions options = parts.options();
  options.approximate = true;
  analysis::run(small_scenario({"cluster.gpus=32", "training.global_batch=32", "degraded.jitter=0.02"}),
                options);
  const Reports& reports = parts.reports["Folding"];
  CHECK(reports.only_rise());
  // Two of them measure how much the step depends on its fabric.
  CHECK(reports.done.size() > 2);
}

TEST_CASE("reading a trace reports through all of its passes", "[progress]") {
  const ScratchFolder folder;
  const workloads::TraceFormat format =
      GENERATE(workloads::TraceFormat::Native, workloads::TraceFormat::Chakra);
  analysis::export_trace(small_scenario(), format, folder.path());
  Reports reports;
  workloads::read_trace(folder.path(), reports.progress());
  CHECK(reports.only_rise());
  CHECK(reports.widest_gap() < (format == workloads::TraceFormat::Chakra ? 0.1 : 0.5));
}

TEST_CASE("the summary of a network reports leaf by leaf", "[progress]") {
  const analysis::Scenario scenario = small_scenario({"cluster.gpus=512", "training.global_batch=512"});
  Reports reports;
  const topology::Summary summary =
      summarize(build_network(scenario.cluster, scenario.degraded), {}, reports.progress());
  CHECK_THAT(reports.widest_gap(), near(1.0 / summary.levels.front().switches));
}

TEST_CASE("an export reports as its lines are written", "[progress]") {
  using enum topology::ExportFormat;
  const topology::ExportFormat format = GENERATE(Dot, Graphml, SimgridXml);
  const analysis::Scenario scenario = small_scenario({"cluster.gpus=512", "training.global_batch=512"});
  const topology::Network network = build_network(scenario.cluster, scenario.degraded);
  Reports reports;
  export_network(
      {network, latency_of(scenario.cluster.fabric), 1e15}, format, [](std::string_view) {},
      reports.progress());
  CHECK(reports.only_rise());
  CHECK(reports.widest_gap() < 0.01);
  // It is not full long before the end, either.
  CHECK(std::ranges::count(reports.done, 1.0) < std::ssize(reports.done) / 20);
}

}  // namespace
}  // namespace lockstep::test
