#include "analysis/scenarios.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include "common/input/files.hpp"
#include "common/random.hpp"
#include "support/files.hpp"

namespace lockstep::test {

namespace {

class Draw {
 public:
  Draw(std::uint64_t seed, const char* purpose, Settings settings = {})
      : settings(std::move(settings)), random_(seed, purpose) {}

  template <class T>
  T any(std::initializer_list<T> choices) {
    return choices.begin()[random_.below(static_cast<int>(choices.size()))];
  }

  template <class T>
  T set(const char* key, std::initializer_list<T> choices) {
    const T chosen = any(choices);
    settings.push_back(fmt::format("{}={}", key, chosen));
    return chosen;
  }

  bool chance(double probability) { return random_.uniform() < probability; }
  int below(int count) { return random_.below(count); }

  Settings settings;

 private:
  Random random_;
};

/// Made at start-up, so that forked children share it and leave none of their own behind.
const ScratchFolder fabric_folder;

/// A Slurm tree with leaves of unequal sizes.
std::string fabric_file(int nodes) {
  const std::string path = fabric_folder.path() / fmt::format("{}.conf", nodes);
  write_file(path, fmt::format("SwitchName=leaf0 Nodes=n[0-2]\nSwitchName=leaf1 Nodes=n[3-7]\n"
                               "SwitchName=leaf2 Nodes=n[8-{}]\nSwitchName=top Switches=leaf[0-2]\n",
                               nodes - 1));
  return path;
}

void draw_fabric(Draw& draw, int nodes) {
  const std::string kind = draw.set(
      "cluster.fabric.kind", {"fat-tree", "rail-optimized", "rail-only", "dragonfly", "torus", "file"});
  if (kind == "file") {
    draw.set("cluster.fabric.file", {fabric_file(nodes)});
  } else {
    draw.set("cluster.fabric.switch_ports", {kind == "torus" ? 32 : 16});
  }
  const bool is_clos = kind == "fat-tree" || kind == "rail-optimized";
  if (is_clos && draw.set("cluster.fabric.oversubscription", {1, 1, 2, 4}) == 1) {
    draw.settings.emplace_back(
        draw.any({R"(degraded.dead_switches=["spine1"])", R"(degraded.dead_links=["leaf0 -> spine0"])",
                  R"(degraded.slow_links=[{"link": "leaf1 -> spine0", "slowdown": 4}])"}));
  }
  if (kind != "torus" && draw.chance(0.2)) {
    draw.settings.emplace_back(R"(degraded.slow_switches=[{"switch": "leaf0", "slowdown": 2}])");
  }
  if (draw.chance(0.4)) {
    draw.set("cluster.fabric.routing", {"ecmp"});
    draw.set("cluster.fabric.flows_per_pair", {1, 4});
  } else {
    draw.set("cluster.fabric.routing",
             {"adaptive", "adaptive", "spray", kind == "dragonfly" ? "non-minimal" : "adaptive"});
  }
  draw.set("cluster.fabric.planes", {1, 1, 2});
  draw.set("cluster.fabric.flow_control", {"end-to-end", "end-to-end", "pfc"});
  draw.set("cluster.pxn", {true, true, false});
  draw.set("algorithms.dp", {"auto", "auto", "ring", "tree", "sharp"});
  draw.set("cluster.fabric.sharp", {false, false, true});
  draw.set("cluster.placement", {"packed", "random"});
}

void draw_faults(Draw& draw, int gpus, int nodes) {
  if (draw.chance(0.3)) {
    draw.settings.push_back(
        fmt::format(R"(degraded.slow_gpus=[{{"rank": {}, "slowdown": 1.5}}])", draw.below(gpus)));
  }
  if (draw.chance(0.3)) {
    draw.settings.push_back(
        fmt::format(R"(degraded.slow_nics=[{{"node": {}, "nic": 0, "slowdown": 3}}])", draw.below(nodes)));
  }
  draw.set("degraded.jitter", {0.0, 0.0, 0.0, 0.03});
}

void draw_experts(Draw& draw, const workloads::Plan& plan) {
  draw.settings.insert(draw.settings.end(), {"model.experts=8", "model.top_k=2", "plan.ep=2"});
  draw.set("plan.expert_dispatch", {"all-to-all", "all-gather", "deepep", "hybrid-ep"});
  draw.set("plan.expert_overlap", {true, false});
  draw.set("plan.expert_tp", {1, plan.tp, std::max(1, plan.tp / 2)});
  draw.set("training.dispatch_precision", {"bf16", "fp8"});
  draw.set("training.balanced_routing", {true, false});
  draw.set("model.mlps", {"null", R"(["dense", "experts"])"});
  if (draw.chance(0.3)) {
    draw.settings.insert(draw.settings.end(), {"model.expert_groups=4", "model.top_groups=2"});
  }
}

void draw_layers(Draw& draw) {
  const Settings mixers = draw.any<Settings>(
      {{},
       {},
       {R"(model.mixers=["chunked", "attention"])", "model.window=512"},
       {R"(model.mixers=["linear", "attention"])",
        R"(model.linear_attention={"key_heads": 4, "value_heads": 8, "key_dim": 64, "value_dim": 64})"},
       {R"(model.mixers=["state-space", "none", "attention"])",
        R"(model.state_space={"heads": 32, "head_dim": 64, "state": 64})"},
       {R"(model.sparse_attention={"keys": 256, "heads": 4, "head_dim": 64})"}});
  draw.settings.insert(draw.settings.end(), mixers.begin(), mixers.end());
  draw.set("model.mtp_layers", {0, 0, 1});
  if (std::string(draw.set("training.precision", {"bf16", "fp8"})) == "fp8") {
    draw.set("training.scaling", {"tensor", "block", "mx"});
    draw.set("training.attention_precision", {"bf16", "fp8"});
  }
  draw.set("training.cuda_graphs", {false, true});
  draw.set("training.compiled", {false, true});
  draw.set("training.document_length", {"null", "512"});
  const std::string recompute = draw.set("plan.recompute", {"none", "selective", "full"});
  if (recompute == "selective") {
    draw.set("plan.recompute_modules", {"null", R"(["per-op"])", R"(["layernorm", "mlp", "moe"])"});
  } else if (recompute == "full") {
    draw.set("plan.recompute_layers", {"null", "1"});
  }
  draw.set("plan.offload_layers", {0, 0, 1});
  draw.set("plan.offload_optimizer", {false, false, true});
}

/// On top of a random plan, what the literal replay does not know.
void draw_newer_features(Draw& draw, const workloads::Plan& plan) {
  draw_layers(draw);
  if (*plan.dp % 2 == 0 && draw.chance(0.5)) {
    draw_experts(draw, plan);
  }
  if (plan.pp > 1 && draw.chance(0.5)) {
    draw.set("plan.schedule",
             {"zero-bubble-2p", "zero-bubble-v", "dualpipe-v", plan.pp % 2 == 0 ? "dualpipe" : "1f1b"});
    draw.set("plan.virtual_stages", {1});
    draw.set("training.global_batch", {2 * *plan.dp * plan.pp});
  }
  if (plan.tp > 1) {
    draw.set("plan.dtensor", {true, false});
  }
}

/// Those of the settings whose keys begin with one of `prefixes`.
Settings only(Settings settings, std::initializer_list<const char*> prefixes) {
  std::erase_if(settings, [&](const std::string& setting) {
    return std::ranges::none_of(prefixes, [&](const char* prefix) { return setting.starts_with(prefix); });
  });
  return settings;
}

void draw_load(Draw& draw) {
  draw.set("inference.load",
           {R"({"requests": 60})", R"({"concurrency": 8})", R"({"requests_per_s": 50, "requests": 100})",
            R"({"requests_per_s": 2000, "requests": 200, "burstiness": 0.2})"});
  draw.set("inference.load.shared_prefix_tokens", {"null", "64"});
  draw.set("inference.router", {"least-loaded", "round-robin", "prefix"});
  draw.set("inference.scheduler.max_batch_tokens", {"null", "7", "512"});
  draw.set("inference.scheduler.max_sequences", {"null", "1", "16"});
  draw.set("inference.scheduler.chunked_prefill", {"null", "true", "false"});
  draw.set("inference.scheduler.policy", {"null", "preempt", "no-evict"});
  if (draw.chance(0.1)) {
    draw.set("inference.targets", {R"({"ttft": "200ms"})", R"({"time_per_token": "5ms", "percentile": 50})"});
  }
}

}  // namespace

analysis::Scenario small_scenario(const Settings& settings) {
  const Json document = parse_json(R"({
    "model": {"layers": 8, "hidden": 2048, "heads": 16, "ffn": 8192, "vocab": 4096},
    "cluster": {"gpu": "h100-sxm", "gpus": 8},
    "software": "ideal",
    "training": {"global_batch": 8, "seq_len": 2048}
  })",
                                   "the test");
  analysis::ScenarioSource source(document, "the test", ".");
  for (const std::string& setting : settings) {
    source.set(setting);
  }
  return analysis::resolve(source);
}

Settings random_plan(std::uint64_t seed) {
  Draw draw(seed, "plan");
  const int tp = draw.set("plan.tp", {1, 2, 4});
  const int cp = draw.set("plan.cp", {1, 1, 2});
  const int pp = draw.set("plan.pp", {1, 2, 3, 4});
  const int dp = tp * cp * pp > 8 ? 2 : draw.any({2, 3, 4, 6});
  draw.set("cluster.gpus", {tp * cp * pp * dp});
  draw.set("training.global_batch", {dp * pp, 2 * dp * pp});
  draw.set("plan.order", {"tp-cp-pp-dp", "tp-cp-dp-pp"});
  draw.set("plan.zero", {0, 1, 2, 3});
  draw.set("plan.dp_overlap", {true, false});
  draw.set("plan.recompute", {"none", "full"});
  if (tp > 1) {
    draw.set("plan.tp_overlap", {true, false});
  }
  if (cp > 1) {
    draw.set("plan.cp_exchange", {"ring", "all-gather", "all-to-all"});
  }
  if (pp > 1 && std::string(draw.set("plan.schedule", {"gpipe", "1f1b", "1f1b", "zero-bubble"})) == "1f1b") {
    draw.set("plan.virtual_stages", {1, 2});
  }
  if (dp % 2 == 0 && draw.chance(0.3)) {
    draw.settings.insert(draw.settings.end(), {"model.experts=4", "model.top_k=2", "plan.ep=2"});
    draw.set("training.expert_imbalance", {0.0, 0.2});
  }
  return draw.settings;
}

Settings random_job(std::uint64_t seed) {
  const workloads::Plan plan = small_scenario(random_plan(seed)).plan;
  const int gpus = plan.ranks();
  Draw features(seed, "features", random_plan(seed));
  if (features.chance(0.6)) {
    draw_newer_features(features, plan);
  }
  Draw draw(seed, "job", features.settings);
  draw.set("seed", {seed});
  draw.set("software", {"ideal", "megatron-core"});
  const int per_node = draw.set("cluster.gpus_per_node", {2, 4});
  draw.set("cluster.nics_per_node", {per_node, per_node / 2});
  draw.set("cluster.nic_bandwidth", {"100Gb/s", "400Gb/s"});
  const int nodes = std::max(20, (gpus + per_node - 1) / per_node) / 2 * 2 + 2;
  draw.set("cluster.installed_gpus", {nodes * per_node});
  if (std::string(draw.set("cluster.scale_up", {"switch", "switch", "mesh", "pairs", "pcie"})) == "switch") {
    const int domain = draw.set("cluster.domain_gpus", {per_node, 2 * per_node, 3 * per_node});
    if (domain == 3 * per_node && gpus <= nodes / 3 * 2 * per_node && draw.chance(0.5)) {
      draw.set("cluster.segment_gpus", {2 * per_node});
    }
  }
  draw_fabric(draw, nodes);
  draw_faults(draw, gpus, nodes);
  return draw.settings;
}

Settings random_job_on_like_rails(std::uint64_t seed) {
  Draw draw(seed, "rails",
            only(random_job(seed), {"plan.", "model.", "training.", "software", "seed", "cluster.gpus="}));
  const int per_node = draw.set("cluster.gpus_per_node", {2, 4, 8});
  draw.set("cluster.installed_gpus", {40 * per_node});
  draw.set("cluster.nics_per_node", {per_node, per_node, 2 * per_node});
  draw.set("cluster.domain_gpus", {per_node, 2 * per_node});
  draw.set("cluster.nic_bandwidth", {"25Gb/s", "200Gb/s"});
  draw.set("cluster.fabric.kind", {"fat-tree", "rail-optimized", "rail-optimized"});
  draw.set("cluster.fabric.nodes_per_leaf", {1, 2});
  draw.set("cluster.fabric.oversubscription", {1, 2, 4});
  draw.set("cluster.fabric.routing", {"adaptive", "spray"});
  draw.set("cluster.fabric.planes", {1, 1, 2});
  draw.set("cluster.fabric.sharp", {false, true});
  draw.set("cluster.pxn", {false, true});
  draw.set("cluster.placement", {"packed", "random"});
  draw.set("degraded.slow_gpus",
           {"[]", R"([{"rank": 0, "slowdown": 1.5}])", R"([{"rank": 1, "slowdown": 2}])"});
  return draw.settings;
}

Settings random_sites(std::uint64_t seed) {
  const workloads::Plan plan = small_scenario(random_plan(seed)).plan;
  Draw draw(seed, "sites", random_plan(seed));
  const int sites = draw.set("cluster.sites.count", {2, 2, 3});
  draw.settings.insert(draw.settings.end(), {"cluster.gpus_per_node=2", "cluster.fabric.switch_ports=16"});
  draw.set("cluster.installed_gpus", {sites * 40});
  draw.set("cluster.sites.bandwidth", {"100Gb/s", "10Tb/s"});
  draw.set("cluster.sites.distance", {"0km", "1000km"});
  draw.set("cluster.sites.window", {"null", "4MiB"});
  draw.set("cluster.fabric.kind", {"fat-tree", "rail-optimized", "rail-only", "dragonfly", "torus"});
  draw.set("cluster.fabric.routing", {"adaptive", "ecmp", "spray"});
  draw.set("cluster.fabric.planes", {1, 1, 2});
  draw.set("cluster.fabric.flow_control", {"end-to-end", "end-to-end", "pfc"});
  draw.set("cluster.fabric.background", {"0", "0.5", R"({"nic": 0.2, "sites": 0.5})"});
  draw.set("cluster.placement", {"packed", "random"});
  draw.set("software", {"ideal", "megatron-core"});
  if (*plan.dp % (sites * plan.ep) == 0 && draw.chance(0.5)) {
    draw.settings.insert(draw.settings.end(), {"plan.order=tp-cp-pp-dp", "plan.sync_every=20"});
    draw.set("plan.sync_overlap", {true, false});
  }
  return draw.settings;
}

Settings random_neighbours(std::uint64_t seed) {
  Draw draw(seed, "neighbours",
            {"cluster.gpus=160", "cluster.gpus_per_node=4", "cluster.fabric.switch_ports=16",
             "cluster.placement=random"});
  draw.set("seed", {seed});
  draw.set("cluster.fabric.oversubscription", {2, 8});
  draw.set("cluster.fabric.routing", {"adaptive", "ecmp"});
  draw.set("cluster.fabric.flow_control", {"end-to-end", "end-to-end", "pfc"});
  Json jobs;
  for (int job = draw.any({2, 3}); job > 0; --job) {
    const Json own = to_json(small_scenario(random_plan(4 * seed + job)));
    jobs.push_back({{"name", fmt::format("job {}", job)},
                    {"gpus", own["cluster"]["gpus"]},
                    {"priority", draw.any({0, 0, 1})},
                    {"software", draw.any({"ideal", "megatron-core"})},
                    {"model", own["model"]},
                    {"plan", own["plan"]},
                    {"training", own["training"]}});
  }
  draw.settings.push_back("jobs=" + jobs.dump());
  return draw.settings;
}

Settings random_whole_run(std::uint64_t seed) {
  const workloads::Plan plan = small_scenario(random_plan(seed)).plan;
  Draw draw(seed, "whole run", random_plan(seed));
  draw.settings.insert(draw.settings.end(), {"training.tokens=1e12", "trials=1", "cluster.gpus_per_node=2",
                                             "cluster.fabric.switch_ports=16", "checkpoint.interval=10min"});
  draw.set("seed", {seed});
  for (int cause = 0; cause < 5; ++cause) {
    const auto key = [&](const char* name) { return fmt::format("failures.causes.{}.{}", cause, name); };
    draw.set(key("name").c_str(), {fmt::format("cause {}", cause)});
    draw.set(key("per").c_str(), {"gpu", "node", "nic", "switch", "domain", "job"});
    draw.set(key("per_1000_days").c_str(), {10, 200});
    const std::string effect = draw.set(key("effect").c_str(), {"stop", "stop", "slow", "stall", "corrupt"});
    if (effect != "stop") {
      draw.set(key("duration").c_str(), {"0s", "30s", "1h"});
    }
    if (effect == "slow") {
      draw.set(key("slowdown").c_str(), {1.0, 1.5, 8.0});
    }
  }
  draw.set("failures.recovery", {"requeue", "in-place"});
  draw.set("failures.evict_after", {"null", "0s", "10min"});
  draw.set("failures.spares", {"null", "0", "2", "auto"});
  draw.set("failures.repair", {"1h"});
  draw.set("failures.without_spares", {"wait", "shrink"});
  draw.set("failures.weibull_shape", {1.0, 0.7});
  draw.set("failures.lemons", {"null", R"({"share": 0.2, "factor": 5, "retire_after": 3})"});
  draw.set("failures.maintenance", {"null", R"({"every": "5h", "duration": "5min"})"});
  draw.set("failures.replica_groups", {1, *plan.dp / plan.ep});
  if (draw.chance(0.4)) {
    draw.set("cluster.domain_gpus", {12});
    draw.set("failures.spares_per_domain", {"null", "1", "auto"});
  }
  draw.set("checkpoint.mode", {"sync", "async"});
  draw.set("checkpoint.fast", {"null", R"({"interval": "1min", "medium": "local-disk"})"});
  return draw.settings;
}

Settings random_server(std::uint64_t seed) {
  const Settings job = random_job(seed);
  const workloads::Plan plan = small_scenario(job).plan;
  Draw draw(seed, "server",
            only(job, {"seed", "cluster", "degraded", "model", "plan.tp=", "plan.pp=", "plan.ep=",
                       "plan.order", "plan.expert_dispatch", "plan.expert_tp"}));
  draw.settings.emplace_back("training=null");
  draw.set("software", {"ideal", "vllm", "tensorrt-llm"});
  draw.set("inference.precision", {"bf16", "fp8", "int4"});
  draw.set("inference.input_tokens", {"64", R"({"min": 1, "max": 2000})", R"({"median": 300, "sigma": 1})"});
  draw.set("inference.output_tokens", {"1", "20", R"({"min": 1, "max": 200})"});
  if (draw.chance(0.2)) {
    draw.set("inference.batch", {1, 5});
    return draw.settings;
  }
  draw_load(draw);
  if (*plan.dp >= 2 * plan.ep && draw.chance(0.5)) {
    draw.set("inference.prefill.gpus", {plan.tp * plan.pp * plan.ep});
    draw.set("inference.prefill.tp", {plan.tp, plan.ep > 1 ? plan.tp : 1});
  }
  return draw.settings;
}

Settings random_mixture(std::uint64_t seed) {
  Draw draw(seed, "mixture");
  const auto add = [&](const Settings& more) {
    draw.settings.insert(draw.settings.end(), more.begin(), more.end());
  };
  if (draw.chance(0.02)) {
    return random_neighbours(seed);
  }
  const bool trains = draw.chance(0.65);
  add(trains ? random_job(seed) : random_server(seed));
  if (draw.chance(0.2)) {
    add(only(random_sites(seed),
             {"cluster.sites", "cluster.installed_gpus", "cluster.gpus_per_node", "cluster.fabric.kind",
              "cluster.fabric.routing", "cluster.fabric.background"}));
    add({"cluster.fabric.file=null", "cluster.nics_per_node=null", "cluster.domain_gpus=null",
         "cluster.segment_gpus=null", "degraded.slow_links=null", "degraded.slow_switches=null",
         "degraded.dead_links=null", "degraded.dead_switches=null", "degraded.slow_nics=null"});
  }
  if (trains && draw.chance(0.3)) {
    add(only(random_whole_run(seed), {"training.tokens", "trials", "checkpoint", "failures"}));
    add({"failures.spares_per_domain=null"});
  }
  return draw.settings;
}

}  // namespace lockstep::test
