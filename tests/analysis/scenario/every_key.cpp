// No setting is silently ignored. If this fails for a new key, either make the key count, add a rule to
// analysis/scenario/unused_*_keys.cpp, or help it to bind in `particular_values` or `preparations`.
#include <nlohmann/json.hpp>

#include "analysis/scenario/key_changes.hpp"
#include "analysis/scenario/scenario.hpp"
#include "common/text.hpp"
#include "platforms/software_numbers.hpp"
#include "support/files.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

/// Four nodes, each on a leaf of its own. The layers are few, to be quick, and wide, so that no kernel is
/// as short as its launch.
constexpr const char* common_base = R"({
  "model": {"layers": 2, "hidden": 8192, "heads": 64, "vocab": 32768},
  "cluster": {"gpu": "h100-sxm", "gpus": 16, "gpus_per_node": 4, "nics_per_node": 8,
              "fabric": {"switch_ports": 16}},
  "software": "megatron-core",
  "training": {"global_batch": 8, "seq_len": 4096}
})";

const std::map<std::string, Settings> base_scenarios = {
    {"a step", {"plan.tp=2", "plan.pp=2"}},
    {"a whole run", {"plan.tp=4", "training.tokens=1e10", "trials=2"}},
    {"a whole run with failures",
     {"plan.tp=4", "training.tokens=1e9", "trials=20", "checkpoint.interval=10min",
      R"(failures={"causes": [{"name": "GPU", "per_1000_days": 5000}]})"}},
    {"inference",
     {"training=null", "software=tensorrt-llm", "plan.tp=16",
      R"(inference={"input_tokens": 512, "output_tokens": 2, "batch": 2})"}},
    {"a server",
     {"training=null", "software=vllm", "plan.tp=8",
      R"(inference={"input_tokens": {"min": 100, "max": 900}, "output_tokens": 20,
                    "load": {"requests_per_s": 300, "requests": 100, "shared_prefix_tokens": 64}})"}},
    {"ideal software", {"software=ideal", "plan.zero=3", "training.global_batch=16"}},
    {"a mixture of experts",
     {"model.experts=8", "model.top_k=2", "plan.ep=8", "training.global_batch=16", "training.precision=fp8",
      R"(model.latent_attention={"kv_rank": 256, "rotary_dim": 32, "value_dim": 128})"}},
    {"one node", {R"(cluster={"gpu": "h100-sxm", "gpus": 8})", "plan.cp=2", "training.global_batch=4"}},
    {"one switch", {R"(cluster={"gpu": "h100-sxm", "gpus": 32})", "plan.zero=0", "training.global_batch=32"}},
    {"one GPU", {R"(cluster={"gpu": "h100-sxm", "gpus": 1})", "training.global_batch=1"}},
};

std::map<std::string, std::vector<std::string>> particular_values(const ScratchFolder& folder) {
  const std::string distribution = R"({"values": [3, 700]})";
  // Forcing the algorithm that would be chosen anyway changes nothing.
  const std::vector<std::string> algorithms = {"ring", "tree"};
  return {
      {"algorithms.tp", algorithms},
      {"algorithms.cp", algorithms},
      {"algorithms.dp", algorithms},
      {"algorithms.all_reduce", algorithms},
      {"algorithms.all_gather", algorithms},
      {"algorithms.reduce_scatter", algorithms},
      // The two 16-bit formats have the same size and the same rate.
      {"training.precision", {"fp32"}},
      // DeepSpeed's state differs from Megatron's only with FP16 gradients.
      {"software.framework", {"pytorch"}},
      {"inference.precision", {"fp8"}},
      {"inference.kv_precision", {"fp8"}},
      {"inference.input_tokens", {distribution}},
      {"inference.output_tokens", {R"({"values": [2, 3]})"}},
      {"inference.input_tokens.weights", {"[1, 0]"}},
      {"inference.output_tokens.weights", {"[1, 0]"}},
      {"inference.load", {R"({"requests": 4})"}},
      {"inference.load.trace", {project_file("examples/own-traffic/requests.csv")}},
      {"inference.prefill", {R"({"gpus": 8})"}},
      {"inference.prefill.gpus", {"4"}},
      {"inference.prefill.pp", {"2"}},
      {"inference.prefill.ep", {"2"}},
      {"inference.scheduler.policy", {"no-evict"}},
      {"inference.targets", {R"({"ttft": "1s"})"}},
      {"model.mixers", {R"(["none", "attention"])"}},
      {"model.mlps", {R"(["none", "dense"])", R"(["dense", "experts"])"}},
      {"model.linear_attention",
       {R"({"key_heads": 16, "value_heads": 32, "key_dim": 128, "value_dim": 128})"}},
      {"model.state_space", {R"({"heads": 64, "head_dim": 64, "state": 128, "groups": 16})"}},
      {"model.sparse_attention", {R"({"keys": 256, "heads": 16, "head_dim": 64})"}},
      {"model.top_groups", {"1"}},
      {"plan.recompute_modules", {R"(["layernorm"])"}},
      {"plan.order", {"dp-pp-cp-tp"}},
      {"plan.layers_per_stage", {"[2, 0]", "[2]"}},
      {"training.expert_load", {"[4, 1, 1, 1, 1, 1, 1, 1]"}},
      {"cluster.placement", {"[7, 6, 5, 4]"}},
      {"cluster.nodelist", {"node[4-7]"}},
      {"cluster.fabric.file", {folder.write("fabric.conf", "SwitchName=leaf Nodes=n[0-3]\n")}},
      {"cluster.fabric.dimensions", {"[2, 2]"}},
      {"degraded.slow_gpus.0.slowdown", {"3", "9"}},
      {"degraded.slow_nics.0.slowdown", {"30", "90"}},
      {"degraded.slow_links.0.slowdown", {"30", "90"}},
      {"degraded.slow_switches.0.slowdown", {"30", "90"}},
      {"degraded.slow_links.0.link", {"node0/nic0 -> leaf0", "node0/nic1 -> leaf0"}},
      {"degraded.slow_switches.0.switch", {"leaf0", "leaf1"}},
      {"degraded.dead_links.0", {"leaf0 -> spine0", "node0/nic0 -> leaf0"}},
      {"degraded.dead_switches.0", {"spine0", "leaf0"}},
      {"failures", {R"({"maintenance": {"every": "1h"}})"}},
      {"failures.causes.0.per_1000_days", {"2000", "4000"}},
      // Here a domain is a node.
      {"failures.causes.0.per", {"gpu", "switch", "job", "nic"}},
      {"checkpoint.fast.interval", {"1min", "2min"}},
      {"failures.trace", {project_file("examples/own-faults/faults.csv")}},
  };
}

std::map<std::string, Settings> preparations(const ScratchFolder& folder) {
  const Settings log_normal = {R"(inference.input_tokens={"median": 512, "sigma": 1})",
                               R"(inference.output_tokens={"median": 2, "sigma": 0.5})"};
  const Settings log = {"failures=null", "failures.trace=" + project_file("examples/own-faults/faults.csv")};
  const std::string numeric_log = folder.write("faults.csv", "node,start,end\na,1,2\nb,5,9\n");
  const std::string stall =
      R"(failures.causes=[{"name": "flap", "per_1000_days": 5000, "effect": "stall", "duration": "20min"}])";
  const std::string slow_uplink = R"(degraded.slow_links=[{"link": "leaf0 -> spine0", "slowdown": 30}])";
  return {
      // These are refused unless another key is set, or is not.
      {"model.dense_ffn", {"model.dense_layers=1"}},
      {"model.linear_attention",
       {R"(model.mixers=["linear"])",
        R"(model.linear_attention={"key_heads": 16, "value_heads": 32, "key_dim": 64, "value_dim": 64})"}},
      {"model.state_space",
       {R"(model.mixers=["state-space"])",
        R"(model.state_space={"heads": 32, "head_dim": 64, "state": 64, "groups": 16})"}},
      {"model.top_groups", {"model.expert_groups=4", "plan.expert_dispatch=deepep"}},
      {"model.full_attention_every", {"model.window=64"}},
      {"cluster.nodelist", {"cluster.installed_gpus=64"}},
      {"inference.input_tokens.median", log_normal},
      {"inference.input_tokens.sigma", log_normal},
      {"inference.output_tokens.median", log_normal},
      {"inference.output_tokens.sigma", log_normal},
      {"inference.prefill", {"plan.tp=2", "model.experts=4", "model.top_k=2"}},
      {"inference.load.concurrency", {"inference.load.requests_per_s=null"}},
      {"inference.load.trace", {R"(inference.load={"requests": 20})"}},
      {"inference.load.speedup",
       {R"(inference.load={"requests": 20})",
        "inference.load.trace=" + project_file("examples/own-traffic/requests.csv")}},
      {"failures.trace", {R"(failures={"maintenance": {"every": "1h"}})"}},
      {"failures.causes.0.effect", {stall}},
      {"failures.causes.0.duration", {stall}},
      {"failures.causes.0.duration_median", {stall}},
      {"failures.causes.0.slowdown",
       {stall, "failures.causes.0.effect=slow", "failures.causes.0.slowdown=3"}},
      {"failures.trace_nodes", log},
      {"failures.trace_start", log},
      {"failures.trace_time_unit",
       {"failures=null", "failures.trace=" + numeric_log, "failures.trace_time_unit=1h"}},
      // These are read, but make a difference only where something else is scarce or uneven.
      {"checkpoint.keep", {"checkpoint.interval=10s"}},
      {"cluster.gpu.host_link", {"cluster.nics_per_node=16"}},
      {"cluster.gpu.in_switch_reduction",
       {"plan.zero=0", "plan.pp=1", "plan.ep=1", "cluster.domain_gpus=32",
        "cluster.scale_up_bandwidth=1GB/s"}},
      {"cluster.fabric.sharp", {"cluster.nic_bandwidth=1GB/s"}},
      {"cluster.fabric.routing", {slow_uplink}},
      {"cluster.fabric.flow_control", {slow_uplink, "cluster.fabric.routing=spray"}},
      {"cluster.fabric.spine_ports", {"cluster.fabric.routing=ecmp"}},
      {"cluster.installed_gpus", {"cluster.placement=random"}},
      {"cluster.placement", {"cluster.installed_gpus=64", "seed=2"}},
      {"plan.order", {"cluster.scale_up=pairs"}},
      {"inference.offload", {"cluster.gpu.memory=200MB"}},
  };
}

std::set<std::string> exempt_keys() {
  // These describe the file, not the job.
  std::set<std::string> keys = {"$schema", "format_version", "software.format_version", "description",
                                "exact"};
  // These are labels.
  for (const std::string section : {"model", "cluster", "cluster.gpu", "software", "failures"}) {
    keys.insert({section + ".name", section + ".description"});
  }
  // These make another kind of scenario, and have tests of their own.
  keys.insert({"jobs", "cluster.sites"});
  // These change only the machine's price.
  keys.insert({"cluster.prices", "cluster.fabric.prices"});
  return keys;
}

/// Keys that would cost much time in this scenario, and that another covers.
std::set<std::string> covered_elsewhere(const analysis::ScenarioSource& base) {
  if (base.has("failures")) {
    // Failures are slow to simulate, and the whole run without them covers the keys that shape a step.
    return {"model", "plan", "training", "software", "degraded", "cluster.gpu", "cluster.fabric"};
  }
  std::set<std::string> keys;
  if (base.name() == "inference") {
    keys = {"inference.load"};
  } else if (base.name() == "a server") {
    keys = {"model", "cluster", "degraded", "inference.offload"};
  }
  if (base.name() != "a step") {
    // Every scenario runs on Hopper, so the numbers for the other generations are alike in all.
    for (const platforms::NumberInfo& number : platforms::software_numbers()) {
      for (const std::string& generation : all_names<platforms::Generation>()) {
        if (generation != "hopper") {
          keys.insert(join({"software", number.name, generation}, "."));
        }
      }
    }
  }
  return keys;
}

TEST_CASE("changing any key changes the result, draws a warning or is refused", "[scenario][every-key]") {
  const ScratchFolder folder;
  KeyFindings findings;
  for (const auto& [name, settings] : base_scenarios) {
    analysis::ScenarioSource source(parse_json(common_base, name), name, ".");
    for (const std::string& setting : settings) {
      source.set(setting);
    }
    KeyRules rules = {particular_values(folder), preparations(folder), exempt_keys()};
    if (source.has("training") && !source.has("training.tokens")) {
      // The price of a single step belongs to `lockstep search`, which ranks plans by it.
      rules.exempt.insert({"cluster.price_per_gpu_hour", "cluster.gpu.price_per_gpu_hour"});
    }
    if (!source.has("model.experts")) {
      rules.exempt.insert("cluster.pxn");  // Nothing else here sends from one rail to another.
    }
    if (name == "one switch") {
      rules.exempt.insert("cluster.fabric.flow_control");  // A lone ring has no victim to pause.
    }
    rules.exempt.merge(covered_elsewhere(source));
    change_every_key(source, rules, findings);
  }
  std::vector<std::string> always_refused;
  std::ranges::set_difference(findings.tried, findings.accepted, std::back_inserter(always_refused));
  CHECK(join(findings.ignored, "\n") == "");
  CHECK(join(findings.untrue, "\n") == "");
  // A key that is only ever refused has not been tested. These must be: dp follows from the other sizes, and
  // a scenario has only one job.
  CHECK(join(always_refused) == "plan.dp, training");
}

}  // namespace
}  // namespace lockstep::test
