// The traffic that each kind of parallelism exposes under `ideal`, where it has closed forms.
#include <nlohmann/json.hpp>

#include "analysis/run.hpp"
#include "support/test.hpp"

namespace lockstep::test {
namespace {

constexpr double layers = 8;
constexpr double width = 4096;
constexpr double seq_len = 2048;
constexpr double h100_flops = 989e12;
constexpr double nvlink = 450e9;
constexpr double nic = 50e9;
/// One sequence in one layer: the MLP's forward pass, and the hidden state.
constexpr double mlp_time = seq_len * 2 * 8 * width * width / h100_flops;
constexpr double state = 2 * seq_len * width;

/// The vocabulary is so small that the head costs next to nothing, and pipeline stages are even.
Json step_json(int gpus, int global_batch, const Json& changes) {
  Json scenario = {{"model", {{"layers", layers}, {"hidden", width}, {"heads", 32}, {"vocab", 16}}},
                   {"cluster", {{"gpu", "h100-sxm"}, {"gpus", gpus}}},
                   {"software", "ideal"},
                   {"training", {{"global_batch", global_batch}, {"seq_len", seq_len}}}};
  scenario.merge_patch(changes);
  const analysis::ScenarioSource source(scenario, "test", ".");
  return to_json(analysis::run(resolve(source), {.algorithm = sim::Algorithm::Ring}))["step"];
}

double time_of(const Json& step) {
  return step["time_s"];
}

double share(const Json& step, const char* purpose) {
  return step["breakdown_s"][purpose];
}

TEST_CASE("tensor-parallel all-reduces are exposed unless they overlap", "[plans]") {
  Json plan = {{"tp", 4}, {"sequence_parallel", false}};
  const double all_reduce = 2 * (3.0 / 4) * state / nvlink;
  const Json exposed = step_json(4, 1, {{"plan", plan}});
  CHECK_THAT(share(exposed, "tp"), near((4 * layers + 2) * all_reduce, 0.01));
  plan["tp_overlap"] = true;
  CHECK(share(step_json(4, 1, {{"plan", plan}}), "tp") < share(exposed, "tp") / 2);
}

TEST_CASE("overlap leaves only the first gather and the last reduction exposed", "[plans]") {
  constexpr double layer_parameters = 12 * width * width;
  const auto exposed = [](bool overlap) {
    const Json changes = {{"cluster", {{"gpus_per_node", 1}, {"nics_per_node", 1}}},
                          {"plan", {{"dp_overlap", overlap}, {"micro_batch", 8}}}};
    return share(step_json(2, 16, changes), "dp");
  };
  // Half of the 2 bytes of a weight, and of the 4 of its gradient, cross the NIC.
  const double one_layer = (2 + 4) * layer_parameters / 2 / nic;
  CHECK_THAT(exposed(false), near(layers * one_layer, 0.01));
  CHECK_THAT(exposed(true), near(one_layer, 0.01));
}

TEST_CASE("ring attention hides the keys and values that an all-gather exposes", "[plans]") {
  const auto exposed = [](const char* exchange) {
    const Json changes = {{"plan", {{"cp", 4}, {"cp_exchange", exchange}, {"dp_overlap", false}}},
                          {"training", {{"seq_len", 32 * seq_len}}}};
    return share(step_json(4, 1, changes), "cp");
  };
  CHECK_THAT(exposed("all-gather"), near(3 * layers * (3.0 / 4) * 2 * 32 * state / nvlink, 0.01));
  CHECK(exposed("ring") < 1e-6);
}

TEST_CASE("the busiest expert rank sets the pace", "[plans]") {
  Json changes = {{"model", {{"experts", 8}, {"top_k", 1}}}, {"plan", {{"ep", 8}, {"dp_overlap", false}}}};
  const Json even = step_json(8, 8, changes);
  CHECK_THAT(share(even, "ep"), near(4 * layers * (7.0 / 8) * state / nvlink, 0.01));

  changes["training"]["expert_load"] = {0, 2, 1, 1, 1, 1, 1, 1};
  const Json uneven = step_json(8, 8, changes);
  // The rank with twice the tokens computes and receives for twice as long.
  CHECK_THAT(time_of(uneven) - time_of(even), near(3 * layers * mlp_time + share(even, "ep"), 0.05));
  CHECK(share(uneven, "wait") > 0);
}

}  // namespace
}  // namespace lockstep::test
