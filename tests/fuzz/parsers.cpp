// libFuzzer's entry point for every kind of input. LOCKSTEP_PARSER names one, as a folder of seeds/ does.
// Small scenarios and traces are simulated too. Any outcome but a result or a refusal is a failure.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "analysis/imports/import.hpp"
#include "analysis/profiles/comparison.hpp"
#include "analysis/run.hpp"
#include "analysis/sweep/axis.hpp"
#include "analysis/validation/measured_file.hpp"
#include "common/input/files.hpp"
#include "sim/fault_logs/fault_log.hpp"
#include "topology/network/hostlist.hpp"
#include "workloads/formats/native/native.hpp"
#include "workloads/formats/request_trace.hpp"
#include "workloads/formats/trace_folder.hpp"
#include "workloads/layers/model_counts.hpp"

namespace lockstep::test {
namespace {

const std::filesystem::path& scratch() {
  static const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("lockstep-fuzz-" + std::to_string(getpid()));
  return folder;
}

std::string as_file(const std::string& name, std::string_view bytes) {
  std::filesystem::create_directories(scratch());
  std::ofstream(scratch() / name, std::ios::binary) << bytes;
  return scratch() / name;
}

analysis::ScenarioSource two_nodes() {
  return {parse_json(R"({"cluster": {"gpu": "h100-sxm", "gpus": 16}})", "fuzz"), "fuzz", "."};
}

void replay_if_small(const workloads::Trace& trace) {
  const auto is_short = [&](int program) { return expanded_length(trace, program) < 10'000; };
  if (trace.ranks() <= 16 && std::ranges::all_of(trace.program_of_rank, is_short)) {
    static const analysis::Scenario scenario = resolve(two_nodes(), analysis::Needs::Cluster);
    json_text(to_json(run(scenario, trace)));
  }
}

void scenario(std::string_view bytes) {
  const analysis::Scenario read = resolve(analysis::ScenarioSource::from_file(as_file("s.json", bytes)));
  const bool small_machine = read.cluster.gpus <= 64 && read.cluster.installed_gpus <= 256;
  const bool small_step = read.model->layers <= 16 && (!read.training || read.training->global_batch <= 64);
  const bool small_load = !read.inference || !read.inference->load ||
                          (read.inference->load->requests.value_or(1000) <= 64 && !read.inference->targets);
  if (small_machine && small_step && small_load && read.trials <= 4) {
    json_text(to_json(run(read)));
  }
}

void units(std::string_view text) {
  Problems ignored;
  ignored.attempt([&] { pretty(parse_bytes(exact(parse_bytes(text)))); });
  ignored.attempt([&] { pretty(parse_rate(exact(parse_rate(text)))); });
  ignored.attempt([&] { pretty(parse_seconds(exact(parse_seconds(text)))); });
}

void fabric(std::string_view bytes) {
  analysis::ScenarioSource source = two_nodes();
  source.set("cluster.fabric", {{"kind", "file"}, {"file", as_file("fabric", bytes)}});
  machine_of(resolve(source, analysis::Needs::Cluster));
}

void chakra(std::string_view bytes) {
  as_file("groups.json", R"({"1": [0, 1]})");
  as_file("trace.0.et", bytes);
  as_file("trace.1.et", bytes);
  replay_if_small(workloads::read_trace(scratch()).trace);
}

void model_config(std::string_view bytes) {
  analysis::ScenarioSource source = two_nodes();
  source.set("model", as_file("config.json", bytes));
  parameters(*resolve(source, analysis::Needs::Cluster).model);
}

void measurements(std::string_view bytes) {
  Warnings warnings;
  analysis::read_measured_file(as_file("measured", bytes), {two_nodes()}, warnings);
}

void launch(const char* name, std::string_view bytes, std::vector<std::string> settings = {}) {
  settings.insert(settings.end(), {"cluster.gpu=h100-sxm", "cluster.gpus=16"});
  json_text(to_json(analysis::import_run({as_file(name, bytes)}, settings)));
}

void profile(std::string_view bytes) {
  as_file("rank0.json", bytes);
  // The second rank is the same, if the text names the first as the seed does.
  std::string second(bytes);
  const std::string_view first_rank = R"("rank": 0)";
  const size_t at = second.find(first_rank);
  as_file("rank1.json", at == std::string::npos ? "" : second.replace(at + first_rank.size() - 1, 1, "1"));
  const workloads::profiler::Profile read = workloads::profiler::read_profile(scratch());
  const analysis::ProfileSummary summary = analysis::summarize(read);
  json_text(to_json(summary));
  if (read.world_size <= 16) {
    json_text(to_json(compare(read, summary, resolve(two_nodes(), analysis::Needs::Cluster))));
  }
}

const std::map<std::string, void (*)(std::string_view)> parsers = {
    {"scenario", scenario},
    {"units", units},
    {"hostlist", [](std::string_view text) { topology::compress_hostlist(topology::expand_hostlist(text)); }},
    {"fabric", fabric},
    {"native-trace",
     [](std::string_view bytes) { replay_if_small(workloads::parse_native(decode_text(bytes), "fuzz")); }},
    {"chakra", chakra},
    {"model-config", model_config},
    {"fault-log", [](std::string_view bytes) { sim::parse_fault_log(decode_text(bytes), "fuzz", day); }},
    {"measurements", measurements},
    {"launch-script", [](std::string_view bytes) { launch("a.sh", bytes); }},
    {"megatron-log", [](std::string_view bytes) { launch("a.log", bytes); }},
    {"nemo", [](std::string_view bytes) { launch("a.yaml", bytes, {"model.vocab=32000"}); }},
    {"torchtitan", [](std::string_view bytes) { launch("a.toml", bytes); }},
    {"deepspeed",
     [](std::string_view bytes) {
       launch("a.json", bytes, {"model=llama3.1-8b", "training.seq_len=1024"});
     }},
    {"profile", profile},
    {"requests", [](std::string_view bytes) { workloads::read_request_trace(decode_text(bytes), "fuzz"); }},
    {"sweep-axis", [](std::string_view bytes) { analysis::parse_axis(decode_text(bytes)); }},
};

}  // namespace
}  // namespace lockstep::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto parse = [] {
    lockstep::test::scratch();
    std::atexit([] { std::filesystem::remove_all(lockstep::test::scratch()); });
    return lockstep::test::parsers.at(std::getenv("LOCKSTEP_PARSER"));
  }();
  try {
    parse({data, size});
  } catch (const lockstep::InputError&) {
  } catch (const lockstep::RunError&) {
  }
  return 0;
}
