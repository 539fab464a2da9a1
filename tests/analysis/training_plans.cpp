// Plans from scenario to result under `ideal`, where step times have closed forms.
#include <nlohmann/json.hpp>

#include "analysis/run.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

constexpr double layers = 8;
constexpr double hidden = 4096;
constexpr double seq_len = 2048;
constexpr double h100_flops = 989e12;
constexpr double nvlink = 450e9;
constexpr double nic = 50e9;
/// One sequence in one layer: the MLP's forward pass, the whole layer's, and the hidden state.
constexpr double mlp_time = seq_len * 2 * 8 * hidden * hidden / h100_flops;
constexpr double layer_time = seq_len * (2 * 12 * hidden * hidden + 4 * seq_len * hidden) / h100_flops;
constexpr double state = 2 * seq_len * hidden;

/// The vocabulary is so small that the head costs next to nothing, and pipeline stages are even.
Json step_of(int gpus, int global_batch, const Json& changes) {
  Json scenario = {{"model", {{"layers", layers}, {"hidden", hidden}, {"heads", 32}, {"vocab", 16}}},
                   {"cluster", {{"gpu", "h100-sxm"}, {"gpus", gpus}}},
                   {"software", "ideal"},
                   {"training", {{"global_batch", global_batch}, {"seq_len", seq_len}}}};
  scenario.merge_patch(changes);
  return to_json(analysis::run(resolve(analysis::ScenarioSource(scenario, "test", "."))))["step"];
}

double time_of(const Json& step) {
  return step["time_s"];
}

double share(const Json& step, const char* purpose) {
  return step["breakdown_s"][purpose];
}

TEST_CASE("one ideal GPU runs at its peak", "[plans]") {
  const Json step = step_of(1, 2, {{"training", {{"attention", GENERATE("flash", "unfused")}}}});
  CHECK_THAT(time_of(step), near(2 * 3 * layers * layer_time, 1e-3));
  CHECK_THAT(step["mfu"].get<double>(), near(1, 1e-6));
}

TEST_CASE("replayed pipelines have their textbook bubbles", "[plans]") {
  constexpr int stages = 4;
  constexpr double pass = 3 * layers / stages * layer_time;
  const auto bubble = [&](const char* schedule, int virtual_stages, int micro_batches) {
    const Json plan = {{"pp", stages}, {"schedule", schedule}, {"virtual_stages", virtual_stages}};
    const Json step = step_of(stages, micro_batches, {{"plan", plan}});
    return time_of(step) - micro_batches * pass;
  };
  // A transfer takes 2% of a layer's forward pass.
  constexpr double tolerance = 0.03;
  CHECK_THAT(bubble("gpipe", 1, 8), near(3 * pass, tolerance));
  CHECK_THAT(bubble("1f1b", 1, 8), near(3 * pass, tolerance));
  CHECK_THAT(bubble("1f1b", 1, 1), near(3 * pass, tolerance));
  CHECK_THAT(bubble("1f1b", 2, 8), near(3 * pass / 2, tolerance));
  CHECK_THAT(bubble("1f1b", 2, 10), near(3 * pass / 2, tolerance));
  // F + B - W, where attention's whole backward pass belongs to B.
  const double attention = seq_len * 4 * seq_len * hidden / h100_flops;
  CHECK_THAT(bubble("zero-bubble", 1, 8), near(3 * layers / stages * (layer_time + 2 * attention), 0.1));
}

TEST_CASE("tensor-parallel all-reduces are exposed unless they overlap", "[plans]") {
  Json plan = {{"tp", 4}, {"sequence_parallel", false}};
  const double all_reduce = 2 * (3.0 / 4) * state / nvlink;
  const Json exposed = step_of(4, 1, {{"plan", plan}});
  CHECK_THAT(share(exposed, "tp"), near((4 * layers + 2) * all_reduce, 0.01));
  plan["tp_overlap"] = true;
  CHECK(share(step_of(4, 1, {{"plan", plan}}), "tp") < share(exposed, "tp") / 2);
}

TEST_CASE("tensor parallelism across nodes is slower than within one", "[plans]") {
  const Json across = step_of(16, 2, {{"plan", {{"tp", 16}}}});
  const Json within = step_of(16, 2, {{"plan", {{"tp", 8}}}});
  CHECK(share(across, "tp") > 2 * share(within, "tp"));
  CHECK_THAT(share(across, "compute"), near(share(within, "compute"), 1e-6));
}

TEST_CASE("overlap leaves only the first gather and the last reduction exposed", "[plans]") {
  constexpr double layer_parameters = 12 * hidden * hidden;
  const auto exposed = [](bool overlap) {
    const Json changes = {{"cluster", {{"gpus_per_node", 1}, {"nics_per_node", 1}}},
                          {"plan", {{"dp_overlap", overlap}, {"micro_batch", 8}}}};
    return share(step_of(2, 16, changes), "dp");
  };
  // Half of the 2 bytes of a weight, and of the 4 of its gradient, cross the NIC.
  const double one_layer = (2 + 4) * layer_parameters / 2 / nic;
  CHECK_THAT(exposed(false), near(layers * one_layer, 0.01));
  CHECK_THAT(exposed(true), near(one_layer, 0.01));
}

TEST_CASE("ring attention hides the keys and values that an all-gather exposes", "[plans]") {
  const auto exposed = [](const char* exchange) {
    const Json changes = {{"plan", {{"cp", 4}, {"cp_exchange", exchange}}},
                          {"training", {{"seq_len", 32 * seq_len}}}};
    return share(step_of(4, 1, changes), "cp");
  };
  CHECK_THAT(exposed("all-gather"), near(3 * layers * (3.0 / 4) * 2 * 32 * state / nvlink, 0.01));
  CHECK(exposed("ring") < 1e-6);
}

TEST_CASE("the busiest expert rank sets the pace", "[plans]") {
  Json changes = {{"model", {{"experts", 8}, {"top_k", 1}}}, {"plan", {{"ep", 8}}}};
  const Json even = step_of(8, 8, changes);
  CHECK_THAT(share(even, "ep"), near(4 * layers * (7.0 / 8) * state / nvlink, 0.01));

  changes["training"]["expert_load"] = {0, 2, 1, 1, 1, 1, 1, 1};
  const Json uneven = step_of(8, 8, changes);
  // The rank with twice the tokens computes and receives for twice as long.
  CHECK_THAT(time_of(uneven) - time_of(even), near(3 * layers * mlp_time + share(even, "ep"), 0.05));
  CHECK(share(uneven, "wait") > 0);
}

}  // namespace
}  // namespace lockstep::test
